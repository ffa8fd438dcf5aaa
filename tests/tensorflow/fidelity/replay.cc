// Performs one line of a script through TensorFlow's Env, which Python reaches only in part.
// tests/rust/c-plugins/src/bin/replay.rs does the same through the mock host.
#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "tensorflow/core/platform/env.h"

namespace {

using std::string;
using std::to_string;
using Words = std::vector<string>;
namespace tf = tensorflow;

template <typename Status>
string Name(const Status& status) {
  static const char* const kNames[] = {"OK",
                                       "CANCELLED",
                                       "UNKNOWN",
                                       "INVALID_ARGUMENT",
                                       "DEADLINE_EXCEEDED",
                                       "NOT_FOUND",
                                       "ALREADY_EXISTS",
                                       "PERMISSION_DENIED",
                                       "RESOURCE_EXHAUSTED",
                                       "FAILED_PRECONDITION",
                                       "ABORTED",
                                       "OUT_OF_RANGE",
                                       "UNIMPLEMENTED",
                                       "INTERNAL",
                                       "UNAVAILABLE",
                                       "DATA_LOSS",
                                       "UNAUTHENTICATED"};
  return kNames[static_cast<int>(status.code())];
}

template <typename Status, typename Show>
string Answer(const Status& status, Show show) {
  return status.ok() ? "OK " + show() : Name(status);
}

string Join(const Words& words) {
  string text;
  for (const string& word : words) text += (text.empty() ? "" : " ") + word;
  return text;
}

string Sorted(Words names) {
  std::sort(names.begin(), names.end());
  return Join(names);
}

string Digest(absl::string_view bytes) {
  uint32_t hash = 0;
  for (unsigned char byte : bytes) hash = hash * 31 + byte;
  return to_string(bytes.size()) + "#" + to_string(hash);
}

// Each call is a slot's name, or a number of bytes to append.
string Write(tf::WritableFile& file, const string& call) {
  if (call == "flush") return Name(file.Flush());
  if (call == "sync") return Name(file.Sync());
  if (call == "close") return Name(file.Close());
  if (int64_t at; call == "tell") return Answer(file.Tell(&at), [&] { return to_string(at); });
  string bytes;
  for (size_t i = 0; i < std::stoul(call) / call.size(); i++) bytes += call;
  return Name(file.Append(bytes));
}

string SetOption(tf::Env* env, const string& scheme, const string& kind, const Words& values) {
  if (kind == "buffers") return Name(env->SetOption(scheme, kind, values));
  std::vector<double> reals;
  for (const string& value : values) reals.push_back(std::stod(value));
  if (kind == "reals") return Name(env->SetOption(scheme, kind, reals));
  return Name(env->SetOption(scheme, kind, std::vector<int64_t>(reals.begin(), reals.end())));
}

string Perform(const string& verb, const Words& words) {
  tf::Env* env = tf::Env::Default();
  const string uri = words.empty() ? "" : words[0];
  if (verb == "write" || verb == "append") {
    std::unique_ptr<tf::WritableFile> file;
    auto status =
        verb == "write" ? env->NewWritableFile(uri, &file) : env->NewAppendableFile(uri, &file);
    return Answer(status, [&] {
      Words results;
      for (size_t i = 1; i < words.size(); i++) results.push_back(Write(*file, words[i]));
      return Join(results);
    });
  }
  if (std::unique_ptr<tf::RandomAccessFile> file; verb == "read") {
    return Answer(env->NewRandomAccessFile(uri, &file), [&] {
      string scratch(std::stoul(words[2]), 0);
      absl::string_view result;
      auto status = file->Read(std::stoul(words[1]), scratch.size(), &result, scratch.data());
      return Name(status) + " " + Digest(result);
    });
  }
  if (string bytes; verb == "read_file_to_string") {
    return Answer(tf::ReadFileToString(env, uri, &bytes), [&] { return Digest(bytes); });
  }
  if (std::unique_ptr<tf::ReadOnlyMemoryRegion> region; verb == "region") {
    return Answer(env->NewReadOnlyMemoryRegionFromFile(uri, &region), [&] {
      return Digest({static_cast<const char*>(region->data()), region->length()});
    });
  }
  if (std::vector<decltype(env->FileExists(uri))> statuses; verb == "each_exists") {
    string text = to_string(env->FilesExist(words, &statuses));
    for (const auto& status : statuses) text += " " + Name(status);
    return text;
  }
  if (tf::FileStatistics it; verb == "stat") {
    return Answer(env->Stat(uri, &it), [&] {
      return Join({to_string(it.length), to_string(it.mtime_nsec), to_string(it.is_directory)});
    });
  }
  if (uint64_t size; verb == "size") {
    return Answer(env->GetFileSize(uri, &size), [&] { return to_string(size); });
  }
  if (Words names; verb == "list" || verb == "glob") {
    auto status =
        verb == "list" ? env->GetChildren(uri, &names) : env->GetMatchingPaths(uri, &names);
    return Answer(status, [&] { return Sorted(names); });
  }
  if (int64_t files, dirs; verb == "delete_all") {
    string status = Name(env->DeleteRecursively(uri, &files, &dirs));
    return Join({status, to_string(files), to_string(dirs)});
  }
  if (verb == "write_file") return Name(tf::WriteStringToFile(env, uri, words[1]));
  if (verb == "exists") return Name(env->FileExists(uri));
  if (verb == "all_exist") return to_string(env->FilesExist(words, nullptr));
  if (verb == "is_directory") return Name(env->IsDirectory(uri));
  if (verb == "create_dir") return Name(env->CreateDir(uri));
  if (verb == "create_dir_all") return Name(env->RecursivelyCreateDir(uri));
  if (verb == "delete_file") return Name(env->DeleteFile(uri));
  if (verb == "delete_dir") return Name(env->DeleteDir(uri));
  if (verb == "rename") return Name(env->RenameFile(uri, words[1]));
  if (verb == "copy") return Name(env->CopyFile(uri, words[1]));
  if (verb == "flush_caches") return Name(env->FlushFileSystemCaches());
  if (verb == "option") return SetOption(env, uri, words[1], Words(words.begin() + 2, words.end()));
  return "unknown operation";
}

}  // namespace

extern "C" const char* perform(const char* verb, int count, const char** arguments) {
  static string result;
  result = Perform(verb, Words(arguments, arguments + count));
  return result.c_str();
}

extern "C" const char* digest(const char* bytes, int length) {
  static string result;
  result = Digest(absl::string_view(bytes, length));
  return result.c_str();
}
