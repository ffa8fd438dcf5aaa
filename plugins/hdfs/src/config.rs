//! The cluster's own configuration, read as Hadoop's client reads it.
//!
//! hadoop-native can read these files too, but it skips includes, variables, `final`, attributes
//! and trimming.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use roxmltree::{Document, Node, ParsingOptions};
use tf_plugin_sdk::{Error, Options, Result};

/// Hadoop's own limit for the variables in one value. Here it also bounds nested includes.
const MOST_STEPS: usize = 20;

/// Old names that Hadoop still takes for new ones.
const RENAMED: [(&str, &str); 3] = [
    ("fs.default.name", "fs.defaultFS"),
    ("dfs.block.size", "dfs.blocksize"),
    ("dfs.umaskmode", "fs.permissions.umask-mode"),
];

/// The properties of `core-site.xml` and `hdfs-site.xml`.
#[derive(Default)]
pub struct Config {
    properties: BTreeMap<String, Property>,
    finals: HashSet<String>,
}

struct Property {
    value: String,
    /// The file and line that set it.
    origin: String,
}

impl Config {
    pub fn from_environment(options: &Options) -> Result<Self> {
        options.watch_variables(&["HADOOP_", "KRB5"]);
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let home = variable("HADOOP_HOME").or_else(|| variable("HADOOP_HDFS_HOME"));
        let in_home = home.map(|home| Path::new(&home).join("etc/hadoop"));
        let Some(folder) = variable("HADOOP_CONF_DIR").map(PathBuf::from).or(in_home) else {
            (options.facts()).set("configuration", "none, as HADOOP_CONF_DIR is unset");
            return Ok(Self::default());
        };
        options.facts().set("configuration", folder.display());
        Self::read(&folder, options)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        Some(&self.properties.get(name)?.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.properties.iter()).map(|(name, it)| (name.as_str(), it.value.as_str()))
    }

    /// A property that is refused unless `parse` understands it.
    pub fn parsed<T>(&self, name: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>> {
        let parse = |Property { value, origin }: &Property| {
            let message = || format!("{origin}: cannot use {value:?} for {name}");
            parse(value).ok_or_else(|| Error::invalid_argument(message()))
        };
        self.properties.get(name).map(parse).transpose()
    }

    fn read(folder: &Path, options: &Options) -> Result<Self> {
        let mut config = Self::default();
        let files = ["core-site.xml", "hdfs-site.xml"].map(|name| folder.join(name));
        for file in files.iter().filter(|file| file.exists()) {
            config.add_file(file, 0)?;
        }
        if config.properties.is_empty() {
            log::warn!("found no Hadoop configuration in {}", folder.display());
        }
        let expanded = config.iter().map(|(_, it)| config.expand(it, options));
        let expanded: Vec<_> = expanded.collect();
        for (property, value) in config.properties.values_mut().zip(expanded) {
            property.value = value.trim().to_owned();
        }
        config.properties.retain(|_, it| !it.value.is_empty());
        Ok(config)
    }

    fn add_file(&mut self, file: &Path, depth: usize) -> Result<()> {
        // Never NOT_FOUND, which TensorFlow would take for the answer about its own path.
        let refuse = |why: String| Error::invalid_argument(format!("{}: {why}", file.display()));
        if depth > MOST_STEPS {
            return Err(refuse("it includes itself".into()));
        }
        let text = read_text(file).map_err(refuse)?;
        // The parser borrows each entity's text for as long as the document lives.
        let entities: [OnceCell<String>; MOST_STEPS] = Default::default();
        let resolve = |_: Option<&str>, uri: &str| {
            let text = read_text(&beside(file, uri)).map_err(|why| format!("{uri}: {why}"))?;
            let free = entities.iter().find(|cell| cell.get().is_none());
            let free = free.ok_or(format!("it has over {MOST_STEPS} external entities"))?;
            Ok(Some(free.get_or_init(|| text).as_str()))
        };
        let options = ParsingOptions {
            allow_dtd: true,
            entity_resolver: Some(&resolve),
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&text, options);
        let document = document.map_err(|error| refuse(error.to_string()))?;
        self.add_node(document.root(), file, depth)
    }

    fn add_node(&mut self, node: Node<'_, '_>, file: &Path, depth: usize) -> Result<()> {
        match (node.tag_name().name(), node.attribute("href")) {
            ("property", _) => self.add_property(node, file),
            ("include", Some(href)) => {
                let included = beside(file, href);
                match child(node, "fallback") {
                    Some(fallback) if !included.exists() => self.add_node(fallback, file, depth),
                    _ => self.add_file(&included, depth + 1),
                }
            }
            _ => (node.children()).try_for_each(|child| self.add_node(child, file, depth)),
        }
    }

    fn add_property(&mut self, node: Node<'_, '_>, file: &Path) -> Result<()> {
        // An empty element sets nothing, and so leaves an earlier value.
        let field = |name| {
            let pieces = child(node, name).into_iter().flat_map(|it| it.children());
            let text: String = pieces
                .filter(Node::is_text)
                .flat_map(|it| it.text())
                .collect();
            let text = Some(text).filter(|text| !text.is_empty());
            text.or_else(|| node.attribute(name).map(str::to_owned))
        };
        let Some(name) = field("name") else {
            return Ok(());
        };
        let renamed = RENAMED.iter().find(|(old, _)| *old == name.trim());
        let name = renamed.map_or(name.trim(), |(_, new)| new);
        if let Some(value) = field("value").filter(|_| !self.finals.contains(name)) {
            let line = node.document().text_pos_at(node.range().start).row;
            let origin = format!("{}, line {line}", file.display());
            if format!("{name}{value}").contains(char::REPLACEMENT_CHARACTER) {
                let message = format!("{origin}: {name} is not UTF-8. Save the file as that");
                return Err(Error::invalid_argument(message));
            }
            (self.properties).insert(name.to_owned(), Property { value, origin });
        }
        if field("final").as_deref() == Some("true") {
            self.finals.insert(name.to_owned());
        }
        Ok(())
    }

    /// Replaces variables, the innermost first, up to the first that has no value.
    fn expand(&self, value: &str, options: &Options) -> String {
        let step = |value: &String| {
            let start = value.find("${")?;
            let (head, after) = value.split_at(start + value[start..].find('}')?);
            let (before, name) = head.rsplit_once("${")?;
            let replacement = match name.strip_prefix("env.") {
                Some(variable) => environment_variable(variable, options)?,
                None => self.variable(name)?,
            };
            Some(format!("{before}{replacement}{}", &after[1..]))
        };
        let steps = std::iter::successors(Some(value.to_owned()), step);
        steps.take(MOST_STEPS + 1).last().unwrap_or_default()
    }

    fn variable(&self, name: &str) -> Option<String> {
        match name {
            // The two of Java's system properties that paths are made of.
            "user.name" => whoami::username().ok(),
            "user.home" => env::var("HOME").ok(),
            _ => self.get(name).map(str::to_owned),
        }
    }
}

/// `NAME`, `NAME-default` or `NAME:-default`. As in a shell, the last replaces an empty value too.
fn environment_variable(reference: &str, options: &Options) -> Option<String> {
    let (head, default) = reference.split_once('-').unzip();
    let head = head.unwrap_or(reference);
    let name = head.trim_end_matches(':');
    options.watch_variables(&[name]);
    let value = env::var(name).ok();
    let value = value.filter(|value| !(value.is_empty() && head.ends_with(':')));
    value.or(default.map(str::to_owned))
}

fn read_text(file: &Path) -> Result<String, String> {
    let bytes = fs::read(file).map_err(|error| error.to_string())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn beside(file: &Path, uri: &str) -> PathBuf {
    let path = uri.strip_prefix("file://").or(uri.strip_prefix("file:"));
    file.with_file_name(path.unwrap_or(uri))
}

fn child<'a, 'input>(node: Node<'a, 'input>, tag: &str) -> Option<Node<'a, 'input>> {
    node.children()
        .rfind(|child| child.tag_name().name() == tag)
}
