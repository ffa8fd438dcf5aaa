use super::*;

fn writer() -> (Rig, Box<dyn WritableFile>) {
    let rig = Rig::new(Behaviour::HELPFUL);
    let options = Options::new("test").with("write_buffer_size", "10");
    let fs = WriteBuffer::new()
        .wrap(rig.store.clone(), &options)
        .unwrap();
    let file = fs.open_write(at("/f").as_uri()).unwrap();
    rig.store.take_calls();
    (rig, file)
}

#[test]
fn only_a_flush_sync_or_close_sends_less_than_the_size() {
    use Call::{Append, Other};
    let (rig, mut file) = writer();
    for len in [4, 4, 4, 30, 3] {
        file.append(&vec![7; len]).unwrap();
    }
    assert_eq!(file.tell().unwrap(), 45);
    file.sync().unwrap();
    file.flush().unwrap();
    file.append(b"x").unwrap();
    file.close().unwrap();
    let large = [Append(10), Append(10), Append(22)];
    let rest = [
        Append(3),
        Other("sync"),
        Other("flush"),
        Append(1),
        Other("close"),
    ];
    assert_eq!(rig.store.take_calls(), [&large[..], &rest].concat());
}

#[test]
fn a_failure_to_send_the_rest_fails_the_close_and_publishes_nothing() {
    let (rig, mut file) = writer();
    file.append(b"abc").unwrap();
    rig.store.on_reply(|_| Err(Error::unavailable("down")));
    assert_eq!(file.close().unwrap_err().code(), Code::Unavailable);
    assert_eq!(rig.store.take_calls(), [Call::Append(3)]);
}

#[test]
fn an_abandoned_writer_sends_nothing() {
    let (rig, mut file) = writer();
    file.append(b"abc").unwrap();
    drop(file);
    assert_eq!(rig.store.take_calls(), []);
}
