//! The macro takes a server that starts as the test does, and finds the proxy through a variable.

tf_plugin_host::conformance!(
    plugin = Plugin::in_process(remote_plugins::TF_InitPlugin),
    profile = Profile::ObjectStore,
    with = [Ability::RealDirectories, Ability::StrictParents],
    upstream = format!("http://{}/", remote_plugins::server::start()),
    root = "toy://bucket/tests",
    env = ("TOY_SERVER", "{proxy}"),
    env = ("TOY_ATTEMPTS", "2"),
    env = ("TOY_BUG", "stat:not_found"),
    filter = "network::path_exists::http",
    filter = "network::stat::http",
    filter = "fork::",
    expect_fail = "network::stat",
);
