//! A test host in a systemd-nspawn container. It boots in about a second, but has no resource
//! controllers and shares this machine's page cache.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Host, binaries, image, show_journal, ssh_options};
use crate::process::{self, Signal};
use crate::{Run, eventually, eventually_some};

/// The root is an overlay on the cached image, mounted where only the container sees it.
const BOOT: &str = r#"
    image=$1 scratch=$2
    shift 2
    for cgroup; do echo $$ >"$cgroup/cgroup.procs"; done
    mount -t overlay overlay -o "lowerdir=$image/root,upperdir=$scratch/changes,workdir=$scratch/work" "$scratch/root"
    mount -t tmpfs tmpfs /run
    [ ! -e "$scratch/shared" ] || mount --bind -o ro "$scratch/shared" "$scratch/root/opt"
    SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 exec systemd-nspawn --directory="$scratch/root" --machine=test-host --boot \
        --register=no --keep-unit --private-network --console=passive --link-journal=no --resolv-conf=off --timezone=off
"#;

#[derive(Clone, Copy)]
pub enum Release {
    /// systemd 252
    Bookworm,
    /// systemd 257
    Trixie,
}

pub struct Container {
    image: PathBuf,
    scratch: TempDir,
    cgroups: Vec<PathBuf>,
    running: Option<Running>,
}

struct Running {
    nspawn: Child,
    init: i32,
}

impl Container {
    /// Boots a fresh bookworm system.
    pub fn boot() -> Self {
        Self::boot_with(Release::Bookworm, "")
    }

    /// Boots a fresh bookworm system that has a folder of this machine's as /opt.
    pub fn boot_sharing(folder: &Path) -> Self {
        let link = format!("ln -s {} ../shared", shell_words::quote(folder.to_str().unwrap()));
        Self::boot_with(Release::Bookworm, &link)
    }

    /// Listens on the container's loopback, until it halts.
    pub fn listen(&self, port: u16) -> TcpListener {
        let network = File::open(format!("/proc/{}/ns/net", self.init())).unwrap();
        let bind = move || {
            rustix::thread::move_into_link_name_space(network.as_fd(), None).unwrap();
            TcpListener::bind(("127.0.0.1", port)).unwrap()
        };
        std::thread::spawn(bind).join().unwrap()
    }

    /// Boots a fresh system, after a shell script has changed its files. The script starts in an
    /// empty folder that is laid over the root.
    pub fn boot_with(release: Release, changes: &str) -> Self {
        let image = image(match release {
            Release::Bookworm => "bookworm",
            Release::Trixie => "trixie",
        });
        // In memory, since an overlay's upper layer cannot itself be on an overlay.
        let scratch = TempDir::with_prefix_in("persist-host-", "/dev/shm").unwrap();
        let script = format!(
            "mkdir -p work root changes/usr/local/bin; cd changes; cp \"$@\" usr/local/bin\n{changes}"
        );
        Command::new("sh").args(["-ec", &script, "sh"]).args(binaries()).current_dir(&scratch).run().ok();
        let cgroups = make_cgroups(scratch.path().file_name().unwrap().as_ref());
        let mut container = Self { image, scratch, cgroups, running: None };
        container.start();
        container
    }

    /// Boots the system again after [`Self::shut_down`] or [`Self::crash`].
    pub fn start(&mut self) {
        let log = self.scratch.path().join("nspawn.log");
        let mut nspawn = Command::new("unshare")
            .args(["--mount", "sh", "-ec", BOOT, "sh"])
            .args([&self.image, self.scratch.path()])
            .args(&self.cgroups)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let init = eventually_some("the container's init", || {
            assert!(nspawn.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            let children = Command::new("pgrep").args(["-xP", &nspawn.id().to_string(), "systemd"]).run();
            children.stdout.trim().parse().ok()
        });
        self.running = Some(Running { nspawn, init });
        self.wait("systemctl is-system-running --wait | grep -qE 'running|degraded'");
    }

    /// Shuts the system down cleanly.
    pub fn shut_down(&mut self) {
        Command::new("bash").args(["-c", &format!("kill -s RTMIN+4 {}", self.init())]).run().ok();
        self.wait_halted();
    }

    /// Ends every process at once.
    pub fn crash(&mut self) {
        process::signal(self.init(), Signal::KILL);
        self.wait_halted();
    }

    pub fn reboot(&mut self) {
        self.shut_down();
        self.start();
    }

    /// The pid of the container's init, as this machine sees it.
    pub fn init(&self) -> i32 {
        self.running.as_ref().expect("the container is running").init
    }

    fn wait_halted(&mut self) {
        let nspawn = &mut self.running.as_mut().unwrap().nspawn;
        eventually("the container to halt", || nspawn.try_wait().unwrap().is_some());
        self.running = None;
        self.cgroups.iter().for_each(|cgroup| remove_child_cgroups(cgroup));
    }
}

impl Host for Container {
    fn ssh(&self) -> Command {
        let mut ssh = Command::new("nsenter");
        ssh.args(["--target", &self.init().to_string(), "--net", "ssh"]).args(ssh_options(&self.image));
        ssh
    }

    /// This is no login, so logind does not see it.
    fn root_command(&self, script: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--target", &self.init().to_string(), "--all", "bash", "-c", script]);
        command.env_clear().env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
        command
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if self.running.is_some() {
            if std::thread::panicking() {
                show_journal(self);
            }
            self.crash();
        }
        for cgroup in &self.cgroups {
            let _ = fs::remove_dir(cgroup);
        }
    }
}

/// Makes a child of our own cgroup in each hierarchy that systemd keeps its tree in.
fn make_cgroups(name: &Path) -> Vec<PathBuf> {
    let hybrid = Path::new("/sys/fs/cgroup/unified").exists();
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
    let own = memberships.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("name=systemd", path) => Some(format!("/sys/fs/cgroup/systemd{path}")),
        ("", path) if hybrid => Some(format!("/sys/fs/cgroup/unified{path}")),
        ("", path) => Some(format!("/sys/fs/cgroup{path}")),
        _ => None,
    });
    own.map(|parent| Path::new(&parent).join(name))
        .inspect(|cgroup| fs::create_dir(cgroup).unwrap())
        .collect()
}

fn remove_child_cgroups(cgroup: &Path) {
    for child in
        fs::read_dir(cgroup).unwrap().flatten().map(|entry| entry.path()).filter(|path| path.is_dir())
    {
        remove_child_cgroups(&child);
        let _ = fs::remove_dir(child);
    }
}
