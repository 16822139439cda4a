//! What the real agent CLIs need to start at once, with no account and no network.

mod model;

use std::path::PathBuf;

pub use model::Model;
use serde_json::json;

/// Where `tests/agents/install` has put them.
pub fn folder() -> PathBuf {
    std::env::var_os("PERSIST_AGENTS").expect("PERSIST_AGENTS names the folder of the agent CLIs").into()
}

/// The files of a home folder in which they skip every first-run question, and trust `project`.
pub fn settings(project: &str, port: u16) -> [(&'static str, String); 5] {
    let url = format!("http://127.0.0.1:{port}/v1");
    let claude = json!({
        "hasCompletedOnboarding": true, "theme": "dark", "hasSeenAutoDefaultNudge": true,
        "projects": { project: { "hasTrustDialogAccepted": true } },
    });
    let codex = format!(
        r#"model = "mock"
model_provider = "mock"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
model_providers.mock = {{ name = "mock", base_url = "{url}", wire_api = "responses" }}
projects.{project:?}.trust_level = "trusted"
"#
    );
    let gemini = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" }, "folderTrust": { "enabled": false } },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        "privacy": { "usageStatisticsEnabled": false }, "model": { "name": "gemini-2.5-pro" },
    });
    let opencode = json!({
        "autoupdate": false, "share": "disabled", "model": "anthropic/claude-sonnet-4-5", "permission": { "bash": "ask" },
        "provider": { "anthropic": { "options": { "baseURL": url, "apiKey": "dummy" } } },
    });
    [
        (".claude.json", claude.to_string()),
        (".claude/settings.json", json!({ "permissions": { "defaultMode": "default" } }).to_string()),
        (".codex/config.toml", codex),
        (".gemini/settings.json", gemini.to_string()),
        (".config/opencode/opencode.json", opencode.to_string()),
    ]
}

/// Their variables, as options of `persist new`. `bin` is the folder of their programs.
pub fn environment(bin: &str, port: u16) -> String {
    let variables = format!(
        "PATH={bin}:/usr/local/bin:/usr/bin:/bin ANTHROPIC_BASE_URL=http://127.0.0.1:{port} ANTHROPIC_AUTH_TOKEN=dummy
        DISABLE_TELEMETRY=1 DISABLE_AUTOUPDATER=1 DISABLE_ERROR_REPORTING=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
        GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:{port} GEMINI_API_KEY=dummy npm_config_offline=true
        OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
        OPENCODE_DISABLE_LSP_DOWNLOAD=1"
    );
    variables.split_whitespace().map(|variable| format!("--env {variable} ")).collect()
}
