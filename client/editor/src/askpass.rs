//! git's credential prompt, in an editor that guards it with a token.
//!
//! Cursor's helper must show the token of the window that it asks. A running shell's variables cannot be changed, but
//! its link to the program that runs the helper can. So that link leads to a script that sets the token first.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use persist_model::Launcher;
use persist_system::{Paths, write_private};
use sha2::{Digest, Sha256};

pub const NODE_VAR: &str = "VSCODE_GIT_ASKPASS_NODE";
const TOKEN_VAR: &str = "VSCODE_GIT_IPC_AUTH_TOKEN";

/// What stands in for [`NODE_VAR`]'s program, if this terminal has a token.
pub fn node_with_token(paths: &Paths) -> Option<PathBuf> {
    let (token, node) = (env::var(TOKEN_VAR).ok()?, fs::canonicalize(env::var_os(NODE_VAR)?).ok()?);
    let (token, node) = (shlex::try_quote(&token).ok()?, shlex::try_quote(node.to_str()?).ok()?);
    let script = format!("#!/bin/sh\nexport {TOKEN_VAR}={token}\nexec {node} \"$@\"\n");
    let runtime = paths.runtime(Launcher::Systemd);
    runtime.create().ok()?;
    let name = format!("askpass-{}", hex::encode(&Sha256::digest(&script)[..8]));
    let path = runtime.sessions().with_file_name(name);
    if !path.exists() {
        write_private(&path, script.as_bytes()).ok()?;
    }
    fs::set_permissions(&path, Permissions::from_mode(0o700)).ok().map(|()| path)
}
