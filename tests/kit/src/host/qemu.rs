//! A test host under qemu. It is slow, but has a kernel of its own: resource controllers, an
//! out-of-memory killer, and a page cache that a power cut loses.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::{Host, binaries, image, show_journal, ssh_options};
use crate::wait::{retry_for, tail};
use crate::{Run, Terminal};

const BOOT_PATIENCE: Duration = Duration::from_secs(300);
/// An emulated machine on a busy host has a poor sense of time, which the kernel's checks of its timers take for a fault.
const KERNEL_OPTIONS: &str = "root=/dev/nvme0n1 rw console=ttyS0 panic=-1 mitigations=off cryptomgr.notests \
                              no_timer_check tsc=reliable edd=off";

pub struct Qemu {
    image: PathBuf,
    scratch: TempDir,
    port: u16,
    machine: Option<Child>,
}

impl Qemu {
    /// Boots a fresh bookworm system.
    pub fn boot() -> Self {
        let (image, scratch) = (image("qemu"), TempDir::with_prefix("persist-qemu-").unwrap());
        let disk = scratch.path().join("disk");
        Command::new("cp").arg("--sparse=always").args([&image.join("disk"), &disk]).run().ok();
        for binary in binaries() {
            let request = format!("write {0} /usr/local/bin/{0}", binary.file_name().unwrap().display());
            let mut debugfs = Command::new("debugfs");
            debugfs.args(["-wR", &request]).arg(&disk).current_dir(binary.parent().unwrap()).run().ok();
        }
        let mut qemu = Self { image, scratch, port: 0, machine: None };
        qemu.start();
        qemu
    }

    /// Boots the system again after [`Self::cut_power`].
    pub fn start(&mut self) {
        self.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let console = self.scratch.path().join("console");
        let log = File::create(&console).unwrap();
        let machine = Command::new("qemu-system-x86_64")
            .args(["-accel", "tcg", "-m", "1G", "-nodefaults", "-no-reboot"])
            // With room for only one processor qemu leaves out memory barriers, which its devices' threads need.
            .args(["-smp", "1,maxcpus=2", "-display", "none", "-serial", "stdio"])
            .args(["-append", KERNEL_OPTIONS, "-kernel"])
            .arg(self.image.join("kernel"))
            // What the guest has written to its disk is safe without a flush here: only the guest loses power.
            .args(["-drive", "file=disk,format=raw,if=none,id=disk,cache=unsafe"])
            .args(["-device", "nvme,drive=disk,serial=1", "-device", "virtio-net,netdev=net,romfile="])
            .args(["-netdev", &format!("user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{}-:22", self.port)])
            .current_dir(&self.scratch)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let machine = self.machine.insert(machine);
        retry_for(BOOT_PATIENCE, "the machine to boot", || {
            let seen = tail(&String::from_utf8_lossy(&fs::read(&console).unwrap())).to_owned();
            assert!(machine.try_wait().unwrap().is_none(), "qemu has ended\n{seen}");
            if seen.contains("test host is up") { Ok(()) } else { Err(seen) }
        });
    }

    /// Stops the machine dead, which loses whatever its kernel had not written out.
    pub fn cut_power(&mut self) {
        if let Some(mut machine) = self.machine.take() {
            machine.kill().unwrap();
            machine.wait().unwrap();
        }
    }

    /// Logs `user` in. While that terminal lives, their commands share its connection, which saves
    /// seconds on each.
    pub fn stay_logged_in(&self, user: &'static str) -> Terminal {
        let mut ssh = self.user(user).ssh(&["-t", "-oControlMaster=yes"]);
        ssh.arg("echo logged in; read");
        let terminal = Terminal::spawn(ssh);
        terminal.wait_for("logged in");
        terminal
    }
}

impl Host for Qemu {
    fn ssh(&self) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(ssh_options(&self.image)).arg(format!("-p{}", self.port));
        ssh.arg("-S").arg(self.scratch.path().join("%r-%p"));
        ssh
    }

    fn root_command(&self, script: &str) -> Command {
        let mut ssh = self.user("root").ssh(&[]);
        ssh.arg(script);
        ssh
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        if self.machine.is_some() && std::thread::panicking() {
            show_journal(self);
        }
        self.cut_power();
    }
}
