//! Cargo's feature flags, for the commands that build a crate.

#[derive(Default, clap::Args)]
#[group(id = "feature flags", multiple = true)]
pub struct Features {
    /// Cargo features to turn on, separated by commas or spaces (may be repeated)
    #[arg(long, short = 'F', value_name = "FEATURES")]
    pub features: Vec<String>,

    /// Turn on every cargo feature
    #[arg(long)]
    pub all_features: bool,

    /// Turn off the crate's default features
    #[arg(long)]
    pub no_default_features: bool,
}

impl Features {
    /// The same flags, for cargo's command line.
    pub fn flags(&self) -> impl Iterator<Item = String> {
        let named = self
            .features
            .iter()
            .map(|list| format!("--features={list}"));
        named
            .chain(self.all_features.then(|| "--all-features".into()))
            .chain((self.no_default_features).then(|| "--no-default-features".into()))
    }
}
