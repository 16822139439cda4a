//! Machines in network namespaces of their own, around a router that has no route to anywhere else.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::{Instance, Persist, Run};

/// The router's address, on which a relay can listen. Machine `n` is on the network `10.n.0.0/24`.
pub const ROUTER: &str = "10.0.0.1";

/// Nothing comes in but answers.
const FIREWALL: &str = "table inet firewall { chain input { type filter hook input priority 0; policy drop; \
                        iif lo accept; ct state established,related accept; }; }";

/// An instance whose commands run in a network of their own.
pub struct Machine {
    instance: Instance,
    namespace: Child,
}

impl Deref for Machine {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        &self.instance
    }
}

impl Machine {
    fn new(persist: &Path) -> Self {
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "sh", "-c", "ip link set lo up && echo && exec cat"]);
        let mut namespace = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(first_line(&mut namespace), "\n", "cannot make a network namespace");
        Self { instance: Instance::new(persist), namespace }
    }

    /// It forwards nothing until it is told to, so all that machines say to each other goes through a relay.
    pub fn router(persist: &Path) -> Self {
        let router = Self::new(persist);
        router.sh(&format!("ip address add {ROUTER}/32 dev lo; echo 0 >/proc/sys/net/ipv4/ip_forward"));
        router
    }

    /// Machine `number`, behind a firewall that drops every incoming connection. Its link is `eth0`, and `toNUMBER` here.
    pub fn plug_in(&self, persist: &Path, number: u8) -> Self {
        self.plug_in_with(persist, number, &format!("ip link add to{number} type veth peer name eth0"))
    }

    /// Like [`Self::plug_in`], with a script that makes the two ends of the link here.
    pub fn plug_in_with(&self, persist: &Path, number: u8, make_link: &str) -> Self {
        let machine = Self::new(persist);
        self.sh(&format!(
            "{make_link}; ip link set eth0 netns {}; ip address add 10.{number}.0.1/24 dev to{number}; ip link set to{number} up",
            machine.namespace.id()
        ));
        machine.sh(&format!("nft '{FIREWALL}'; ip link set eth0 up"));
        machine.move_to(number, 2);
        machine
    }

    /// Gives it the address `10.NUMBER.0.HOST`, in place of any other.
    pub fn move_to(&self, number: u8, host: u8) {
        self.sh(&format!(
            "ip -4 address flush dev eth0; ip address add 10.{number}.0.{host}/24 dev eth0; ip route replace default via 10.{number}.0.1"
        ));
    }

    /// On the router: all packets to and from a machine vanish, and nobody is told.
    pub fn cut(&self, number: u8) {
        self.sh(&format!(
            "nft 'table inet cut {{ chain in {{ type filter hook prerouting priority -400; iif to{number} drop; }}; \
             chain out {{ type filter hook postrouting priority 400; oif to{number} drop; }}; }}'"
        ));
    }

    pub fn mend(&self) {
        self.sh("nft delete table inet cut");
    }

    /// A bash script in this machine's network.
    pub fn script(&self, script: &str) -> Command {
        let mut command = self.enter();
        command.args(["bash", "--norc", "-ec", &format!("PATH=$PATH:/usr/sbin:/sbin; {script}")]);
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.script(script).run().ok()
    }

    fn enter(&self) -> Command {
        let mut command = self.instance.program("nsenter");
        command.args(["--net", "--target", &self.namespace.id().to_string()]);
        command
    }

    /// Starts `persist relay` on the router.
    pub fn relay(&self, options: &str) -> Relay {
        let mut relay = self.command(&format!("relay --json --listen {ROUTER}:3340 {options}"));
        let mut process = relay.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let printed: serde_json::Value = serde_json::from_str(&first_line(&mut process)).unwrap();
        Relay { url: printed["url"].as_str().unwrap().to_owned(), process }
    }

    /// Returns a ticket, made with the options of `remote invite`.
    #[track_caller]
    pub fn invite(&self, options: &str) -> String {
        self.json(&format!("remote invite --json {options}"))["ticket"].as_str().unwrap().to_owned()
    }
}

fn first_line(process: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).map(|_| line).unwrap()
}

fn end(process: &mut Child) {
    _ = process.kill().and_then(|()| process.wait());
}

impl Persist for Machine {
    fn command(&self, line: &str) -> Command {
        let (mut command, plain) = (self.enter(), self.instance.command(line));
        command.arg(plain.get_program()).args(plain.get_args());
        command
    }

    fn state_bytes(&self) -> Vec<u8> {
        self.instance.state_bytes()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        end(&mut self.namespace);
    }
}

pub struct Relay {
    pub url: String,
    process: Child,
}

impl Drop for Relay {
    fn drop(&mut self) {
        end(&mut self.process);
    }
}
