//! Descriptors that can be written into a snapshot, and found again after `exec`.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};

use persist_system::process;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Set in a process that only tries a snapshot out, and does not have its descriptors.
static STAND_IN: AtomicBool = AtomicBool::new(false);

/// It is serialized as its number. Deserializing makes a copy, so a snapshot that fails half-way closes nothing.
#[derive(Debug)]
pub struct Fd(OwnedFd);

impl Fd {
    pub fn new(fd: impl Into<OwnedFd>) -> Self {
        Self(fd.into())
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// A copy of a descriptor that this process was started with.
    pub fn inherit(number: RawFd) -> io::Result<Self> {
        let number = if STAND_IN.load(Ordering::Relaxed) { 0 } else { number };
        // SAFETY: the call only copies the descriptor, and fails if there is none of that number.
        unsafe { BorrowedFd::borrow_raw(number.max(0)) }.try_clone_to_owned().map(Self)
    }
}

impl AsFd for Fd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<Fd> for OwnedFd {
    fn from(Fd(fd): Fd) -> Self {
        fd
    }
}

impl Serialize for Fd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_raw_fd().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Fd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::inherit(RawFd::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

pub fn use_stand_ins() {
    STAND_IN.store(true, Ordering::Relaxed);
}

/// Every descriptor beyond the standard three.
fn all() -> Vec<RawFd> {
    process::numbered("/proc/self/fd").filter(|&number| number > 2).map(|number| number as RawFd).collect()
}

pub fn keep_all_across_exec(keep: bool) {
    for number in all() {
        // SAFETY: this changes only a flag, and fails harmlessly for a number that has been closed.
        unsafe { libc::fcntl(number, libc::F_SETFD, if keep { 0 } else { libc::FD_CLOEXEC }) };
    }
}

/// Closes the descriptors that came through `exec`, once those that are needed have been copied.
pub fn close_inherited() {
    for number in all() {
        // SAFETY: every descriptor that this process opens is close-on-exec, so one that is not has no owner here.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) == 0 {
                libc::close(number);
            }
        }
    }
}
