//! What `TF_PLUGIN_OPLOG` asks for.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::{ProcessLocal, logging};

const VARIABLE: &str = "TF_PLUGIN_OPLOG";

const OFF: u8 = 0;
const SUMMARY: u8 = 1;
const CALLS: u8 = 2;

static SETTING: ProcessLocal<AtomicU8> = ProcessLocal::new();

#[inline]
pub(crate) fn is_on() -> bool {
    present() != OFF
}

pub(super) fn prints_calls() -> bool {
    present() == CALLS
}

pub(crate) fn variable_changed(variable: &str) {
    if variable == VARIABLE {
        let setting = read();
        (SETTING.get_or_init(|| setting.into())).store(setting, Relaxed);
    }
}

fn present() -> u8 {
    SETTING.get_or_init(|| read().into()).load(Relaxed)
}

fn read() -> u8 {
    let setting = std::env::var_os(VARIABLE).unwrap_or_default();
    match &*setting.to_string_lossy().trim().to_ascii_lowercase() {
        "" | "0" | "off" | "false" | "no" => OFF,
        "summary" | "1" | "on" | "true" | "yes" => SUMMARY,
        "calls" => CALLS,
        other => {
            logging::print(format_args!(
                "ignoring {other:?} in {VARIABLE}: the settings are off, summary and calls"
            ));
            OFF
        }
    }
}
