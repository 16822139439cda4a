//! A terminal on another machine, over a link with 100 ms of round trip that loses 2% of the packets each way.

use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use persist_testkit::network::Machine;
use persist_testkit::{PROMPT, Persist, eventually};

use crate::line::Line;
use crate::{median, quantile, time};

const LAPTOP: u8 = 2;
const OUTAGE: Duration = Duration::from_secs(10);
const TOOLS: [&str; 5] = ["ssh", "mosh", "persist, ssh", "persist, paired", "persist, relayed"];

/// The kernel's netem is not everywhere, so a program joins the link's two ends.
const SLOW_LINK: &str = r#"
    ip tuntap add eth0 mode tap; ip tuntap add to2 mode tap
    vde_switch --daemon --hub --tap eth0 --sock $HOME/switch </dev/null >log 2>&1
    setsid -f sh -c 'sleep infinity | wirefilter -v $HOME/switch:tap://to2 -d 50 -l 2' </dev/null >>log 2>&1
    until ip link show to2 | grep -q LOWER_UP; do ip link set to2 up; sleep 0.05; done"#;

/// sshd, with users and folders of its own, so that this machine needs none for it.
const SSHD: &str = r#"
    for key in host client; do ssh-keygen -q -t ed25519 -N '' -f $key; done
    printf '%s\n' "root:*:0:0::$HOME:/bin/bash" 'sshd:*:65534:65534::/:/bin/false' >passwd
    alone='mount --bind passwd /etc/passwd && mount -t tmpfs none /var && mkdir /var/empty && exec "$@"'
    setsid -f unshare --mount sh -c "$alone" sh $sshd -D -f /dev/null -h $HOME/host -o AuthorizedKeysFile=$HOME/client.pub -o StrictModes=no \
        -o "SetEnv HOME=$HOME XDG_RUNTIME_DIR=$XDG_RUNTIME_DIR PATH=$PATH LANG=C.UTF-8" -o PidFile=$HOME/sshd.pid </dev/null >log 2>&1
    nft insert rule inet firewall input tcp dport 22 accept
    nft insert rule inet firewall input udp dport 60001-60010 accept"#;

struct Bench {
    host: Machine,
    laptop: Machine,
    router: Machine,
}

impl Bench {
    /// A shell on the host. Without forwarding, a pairing has only the relay.
    fn open(&self, tool: &str, number: usize) -> Line {
        let is_relayed = tool.ends_with("relayed");
        self.router.sh(&format!("echo {} >/proc/sys/net/ipv4/ip_forward", u8::from(!is_relayed)));
        let line = match tool {
            "ssh" => "ssh -t far bash".to_owned(),
            "mosh" => "mosh --predict=never --experimental-remote-ip=remote far bash".to_owned(),
            "persist, ssh" => format!("persist --host far attach s{number}"),
            _ => format!("persist --host {} attach s{number}", if is_relayed { "relayed" } else { "paired" }),
        };
        let mut line = Line::open(self.script(&line));
        line.wait(PROMPT);
        // A direct path is found in the first seconds.
        line.settle(4);
        line
    }

    fn script(&self, line: &str) -> Command {
        self.laptop.script(&format!("PATH=~/bin:$PATH exec {line}"))
    }

    fn measure(&self, tool: &str, number: usize) -> [f64; 4] {
        let mut line = self.open(tool, number);
        let mut echo = |key: u8| {
            sleep(Duration::from_millis(30));
            time(|| {
                line.send(&[key]);
                line.wait(str::from_utf8(&[key]).unwrap());
            })
        };
        // No escape sequence has these letters.
        let echoes: Vec<f64> = b"zwyv".iter().cycle().take(100).map(|&key| echo(key)).collect();
        let comebacks = (0..3).map(|round| {
            self.router.cut(LAPTOP);
            line.send(format!("\x15echo $((1{round}0 * 1001))\r").as_bytes());
            sleep(OUTAGE + round * Duration::from_millis(1300));
            self.router.mend();
            time(|| line.wait(&format!("1{round}01{round}0")))
        });
        let comeback = median(comebacks.collect::<Vec<_>>());

        self.router.sh(&format!("tc qdisc add dev to{LAPTOP} root tbf rate 256kbit burst 4k latency 1s"));
        let interrupts = (0..3).map(|round| {
            line.send(b"yes /usr/bin | xargs -n 50 ls -l\r");
            line.drain_for(Duration::from_secs(5));
            time(|| {
                line.send(b"\x03");
                // An interrupt discards what has been typed before it takes effect.
                sleep(Duration::from_millis(20));
                line.send(format!("echo $((2{round}0 * 1001))\r").as_bytes());
                line.wait(&format!("2{round}02{round}0"))
            })
        });
        let interrupt =
            if tool == "ssh" { interrupts.take(1).sum() } else { median(interrupts.collect::<Vec<_>>()) };
        self.router.sh(&format!("tc qdisc del dev to{LAPTOP} root"));
        [1e3 * median(echoes.clone()), 1e3 * quantile(echoes, 0.99), comeback, interrupt]
    }
}

pub fn run(wanted: &[&str]) {
    let [persist, _]: [PathBuf; 2] = persist_testkit::host::binaries();
    let router = Machine::router(&persist);
    let (host, laptop) = (router.plug_in(&persist, 1), router.plug_in_with(&persist, LAPTOP, SLOW_LINK));
    let relay = router.relay("");
    host.sh(&format!("sshd={}{SSHD}", std::env::var("PERSIST_SSHD").expect("PERSIST_SSHD names the server")));
    let options = "-F /dev/null -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=ERROR -oHostName=10.1.0.2";
    let key = host.home().join("client");
    laptop.write_program(
        "bin/ssh",
        &format!("#!/bin/sh\nexec /usr/bin/ssh {options} -i {} \"$@\"\n", key.display()),
    );
    host.ok(&format!("remote enable --relay {}", relay.url));
    for name in ["paired", "relayed"] {
        laptop.ok(&format!("remote join {} --name {name}", host.invite("")));
    }
    eventually("sshd to listen", || host.sh("ss -Htln").contains(":22 "));

    let bench = Bench { host, laptop, router };
    println!(
        "| | echo, median, ms | ratio to the first | echo, 99th percentile, ms | back after an outage, s | Ctrl-C in a flood, s |"
    );
    println!("|---|---|---|---|---|---|");
    let mut first = None;
    let tools =
        TOOLS.iter().filter(|tool| wanted.is_empty() || wanted.iter().any(|word| tool.contains(word)));
    for (number, tool) in tools.enumerate() {
        let [echo, slowest, comeback, interrupt] = bench.measure(tool, number);
        let ratio = echo / *first.get_or_insert(echo);
        println!("| {tool} | {echo:.1} | {ratio:.2} | {slowest:.0} | {comeback:.1} | {interrupt:.1} |");
    }
    bench.host.sh("kill $(cat sshd.pid)");
}
