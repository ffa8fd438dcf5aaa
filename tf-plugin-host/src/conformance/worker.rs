//! The process that loads the plugin and carries out one task.
//!
//! It gets the task as it is launched, and answers on a [`Channel`].

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, io, mem};

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::findings::Findings;
use super::folder::Folder;
use super::kind::Kind;
use super::launch::Plugins;
use super::sandbox::{Job, Sandbox};
use super::verdict::{Stop, Verdict, expect_eq};
use super::{cases, launch, rival};
use crate::proxy::{Port, Proxy};
use crate::raw::symbols::{self, Built};
use crate::{Host, Layout, os};

const LINKING_ADVICE: &str = "the library leaves TensorFlow's functions undefined, and most \
    releases keep them out of the global scope. Link it to libtensorflow_framework.so.2, or look \
    them up at run time";

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    Register,
    /// Loads the library with no status functions in sight, and warns if it needs them.
    Link,
    /// Skips if the folder is remote, as far as one can tell without a host's name.
    TryLocal(Folder),
    TryRoot(Folder),
    /// Skips if reading a file sends nothing through the proxy.
    TryProxy(Job),
    /// Sets the scene of a case.
    Scene(Job),
    Case(Job),
    Remove(Folder),
}

impl Task {
    pub(super) fn proxy(&self) -> Option<&(u16, String)> {
        match self {
            Self::TryProxy(job) | Self::Case(job) => job.proxy.as_ref(),
            _ => None,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) stop: Option<Stop>,
    /// The call that broke the C contract, where the trace should end.
    pub(super) culprit: Option<String>,
    pub(super) findings: Findings,
    pub(super) schemes: Vec<String>,
}

// Taking over before `main` lets any program run the suite, whatever its `main` does.
os::before_main!(serve_if_worker);

/// Runs before `main` in every program that links this crate, and returns unless the suite has
/// started this process.
extern "C" fn serve_if_worker() {
    let role = env::args_os().nth(1).unwrap_or_default();
    let served = match role.to_str() {
        Some(launch::WORKER) => serve(),
        Some(launch::RIVAL) => rival::serve(),
        _ => return,
    };
    if let Err(error) = served {
        eprintln!("{}: {error}", role.display());
    }
    // Like TensorFlow, this runs the plugin's exit handlers but not its `cleanup`.
    os::exit();
}

fn serve() -> io::Result<()> {
    let (plugins, task, socket) = launch::accept()?;
    let channel = Channel::new(socket.into_inner(), true);
    let answer = perform(&plugins, task, &channel);
    channel.send('=', &serde_json::to_string(&answer)?);
    // The socket closes when the process ends, which is how a hang at exit shows.
    mem::forget(channel);
    Ok(())
}

pub(super) fn perform(plugins: &Plugins, task: Task, channel: &Arc<Channel>) -> Answer {
    let mut answer = Answer::default();
    if let (Task::Link, Built::Library(path)) = (&task, &plugins.tested)
        && symbols::needs_global_symbols(path)
    {
        answer.findings.warnings.push(LINKING_ADVICE.into());
        return answer;
    }
    // A plugin may connect as it loads.
    let proxy = match start_proxy(&task) {
        Ok(proxy) => proxy,
        Err(error) => {
            answer.stop = Some(Stop::fail("the suite's own proxy to start", error));
            return answer;
        }
    };
    let surroundings = surroundings();
    let mut host = channel.host(Layout::default());
    let registered = host.register_built(&plugins.tested);
    answer.schemes = host.schemes().into_iter().map(String::from).collect();
    if !matches!(task, Task::Register) {
        // What went wrong so far belongs to the registration case.
        let _ = plugins.register_others(&mut host);
        host.take_violations();
        channel.send('!', "");
    }

    let mut in_sandbox = |host: &mut Host, job, run: &dyn Fn(&mut Sandbox) -> Verdict| {
        let findings = &mut answer.findings;
        run(&mut Sandbox::enter(
            host,
            plugins,
            job,
            proxy.as_ref(),
            channel,
            findings,
        )?)
    };
    let verdict = panic::catch_unwind(AssertUnwindSafe(|| match task {
        Task::Register => cases::judge_registration(&host, registered).and_then(|()| {
            let unusable = |error| Stop::Skip(format!("cannot load what `also` names: {error}"));
            plugins.register_others(&mut host).map_err(unusable)
        }),
        Task::Link => Ok(()),
        Task::TryLocal(folder) => folder.try_local(&host),
        Task::TryRoot(folder) => folder.try_root(&host),
        Task::TryProxy(job) => {
            // Whatever else goes wrong is for the cases to report.
            let _ = in_sandbox(&mut host, job, &cases::reads_a_file);
            let is_used = proxy.iter().any(|it| !it.take_requests().is_empty());
            is_used.then_some(()).ok_or(Stop::skip("no traffic"))
        }
        Task::Remove(folder) => {
            channel.set_quiet(true);
            folder.remove_through(&host)
        }
        Task::Scene(job) => match cases::named(&job.name).scene {
            Some(scene) => in_sandbox(&mut host, job, &scene.set),
            None => Ok(()),
        },
        Task::Case(job) => {
            let (case, mode) = (cases::named(&job.name), job.folder.mode);
            if case.kind == Kind::Network {
                os::require_resets()?;
            }
            let is_locked_out = job.folder.is_denied_by_mode && case.needs.is_denied();
            let run = || case.conclude(in_sandbox(&mut host, job, &case.run), mode);
            // The threads that the plugin starts at its first use then have no privileges either.
            match is_locked_out {
                true => os::without_privileges(run)?,
                false => run(),
            }
        }
    }));
    let verdict = verdict.unwrap_or_else(|_| Err(Stop::fail("no panic", "a panic in the case")));
    let expected = "no change to the working directory or standard input, which stay";
    let undisturbed = expect_eq(expected, self::surroundings(), surroundings);
    answer.stop = verdict.and(undisturbed).err();
    if let Some(violation) = host.take_violations().into_iter().next() {
        answer.stop = Some(Stop::broke(&violation));
        answer.culprit = Some(violation.call);
    }
    if channel.is_isolated {
        // The plugin's exit handlers may still use the proxy.
        mem::forget((host, proxy));
    }
    answer
}

/// What the whole process shares, and a stray `chdir` or `close(0)` would change.
fn surroundings() -> (Option<PathBuf>, Option<(u64, u64)>) {
    (env::current_dir().ok(), os::identity(0))
}

fn start_proxy(task: &Task) -> crate::Result<Option<Proxy>> {
    let start = |(port, upstream): &(u16, String)| Proxy::start_on(Port::reserve(*port)?, upstream);
    task.proxy().map(start).transpose()
}
