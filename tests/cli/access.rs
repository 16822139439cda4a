//! Only the owner gets in, and a broken client costs only its own connection.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use persist_model::Size;
use persist_model::holder::{Attach, Control, Request, Response};
use persist_testkit::{Instance, PATIENCE, Persist, Run, process};
use persist_wire::Connection;

use crate::instance;

/// The supervisor's socket and that of the only holder.
fn sockets(persist: &Instance) -> [PathBuf; 2] {
    let entries = fs::read_dir(persist.runtime_dir().join("sessions")).unwrap().flatten();
    let holder = entries.into_iter().find(|entry| entry.file_type().unwrap().is_socket()).unwrap();
    [persist.runtime_dir().join("supervisor.sock"), holder.path()]
}

/// Connects, and returns the stream with the peer's hello, which is a valid one to send back.
fn connect(socket: &Path) -> (UnixStream, Vec<u8>) {
    let mut stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut hello = vec![0; 4];
    stream.read_exact(&mut hello).unwrap();
    hello.resize(4 + u32::from_be_bytes(hello[..].try_into().unwrap()) as usize, 0);
    stream.read_exact(&mut hello[4..]).unwrap();
    (stream, hello)
}

#[track_caller]
fn assert_dropped(mut stream: UnixStream) {
    if let Err(error) = stream.read_to_end(&mut Vec::new()) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
}

#[track_caller]
fn assert_private(path: &Path) {
    let metadata = fs::symlink_metadata(path).unwrap();
    assert!(
        metadata.is_symlink() || metadata.permissions().mode() & 0o077 == 0,
        "{path:?} is open to others"
    );
    if metadata.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| assert_private(&entry.unwrap().path()));
    }
}

#[test]
fn folders_files_and_sockets_are_private_whatever_the_umask() {
    let persist = instance();

    persist.bash("umask 0; persist new dev && persist new old").run().ok();
    let holder = persist.holder_pid("old");
    persist.ok("stop old");
    process::wait_gone(holder);

    assert_private(&persist.runtime_dir());
    assert_private(persist.state_dir().parent().unwrap());
}

#[test]
fn garbage_and_oversized_or_truncated_frames_cost_only_their_connection() {
    let persist = instance();
    let terminal = persist.shell("dev");
    let pids = (persist.supervisor_pid(), persist.holder_pid("dev"));
    let nested = [&[0, 0, 15, 0][..], &[0x91; 15 << 8]].concat();
    let bad: [&[u8]; 5] = [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\xff\xff\xff\xff",
        b"\0\0\0\x03\xc1\xc1\xc1",
        b"\0\0\0\x40cut",
        &nested,
    ];

    for socket in sockets(&persist) {
        for (bytes, greet) in bad.iter().flat_map(|bytes| [(bytes, false), (bytes, true)]) {
            let (mut stream, hello) = connect(&socket);
            stream.write_all(&[if greet { &hello[..] } else { &[] }, bytes].concat()).unwrap();
            stream.shutdown(Shutdown::Write).unwrap();
            assert_dropped(stream);
        }
    }

    assert_eq!(terminal.run("echo fine"), "fine");
    assert_eq!((persist.supervisor_pid(), persist.holder_pid("dev")), pids);
}

#[test]
fn an_oversized_frame_is_refused_at_its_header() {
    let persist = instance();
    persist.ok("new dev");

    for socket in sockets(&persist) {
        let (mut stream, hello) = connect(&socket);
        stream.write_all(&[&hello[..], b"\x7f\xff\xff\xff"].concat()).unwrap();
        assert_dropped(stream);
    }
}

#[test]
fn clients_that_connect_and_say_nothing_hold_up_nobody() {
    let persist = instance();
    persist.ok("new dev");

    let _silent = sockets(&persist).map(|socket| (0..50).map(|_| connect(&socket)).collect::<Vec<_>>());

    assert_eq!(persist.shell("dev").run("echo fine"), "fine");
    persist.ok("kill dev");
}

#[tokio::test]
async fn what_a_client_says_after_it_has_left_changes_nothing() {
    let persist = instance();
    persist.start("job --size 100x30", "echo ready; cat");
    let other = persist.terminal("attach job --read-only");
    other.wait_for("ready");
    let (terminal, _far_end) = UnixStream::pair().unwrap();
    let mut late = Connection::open(&sockets(&persist)[1]).await.unwrap();
    late.send_with(&Request::Attach(Attach::default()), &[terminal.as_fd(); 2]).await.unwrap();

    for control in [Control::Detach, Control::Resize { size: Size { cols: 50, rows: 12 } }, Control::Detach] {
        late.send(&control).await.unwrap();
    }
    while !matches!(late.receive().await.unwrap(), Response::Detached { .. }) {}

    let status = persist.status("job");
    assert_eq!((status["size"]["cols"].as_u64(), status["clients"].as_u64()), (Some(100), Some(1)));
}
