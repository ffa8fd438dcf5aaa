import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Hadoop's own client. Each line of input is a command, a URI and bytes in Base64. */
public class Peer {
  private static final Map<String, FSDataOutputStream> writers = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    FileSystem files = FileSystem.get(new Configuration());
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ", 3);
      try {
        byte[] result = run(files, words[0], words[1], Base64.getDecoder().decode(words[2]));
        System.out.println("ok " + Base64.getEncoder().encodeToString(result));
      } catch (java.io.IOException error) {
        System.out.println("failed " + error.toString().replace('\n', ' '));
      }
    }
  }

  private static byte[] run(FileSystem files, String command, String uri, byte[] bytes)
      throws java.io.IOException {
    switch (command) {
      case "open":
        writers.put(uri, files.create(new Path(uri)));
        break;
      case "write":
        writers.get(uri).write(bytes);
        break;
      case "flush":
        writers.get(uri).hflush();
        break;
      case "close":
        writers.remove(uri).close();
        break;
      default:
        try (FSDataInputStream file = files.open(new Path(uri))) {
          return org.apache.commons.io.IOUtils.toByteArray(file);
        }
    }
    return new byte[0];
  }
}
