//! A read-only filesystem made from a flat list of names.

use std::collections::BTreeMap;
use std::fmt;

use crate::uri::Printable;
use crate::{Entry, Error, Filesystem, Metadata, RandomAccessFile, Result, Uri};

type Open = dyn Fn() -> Result<Box<dyn RandomAccessFile>> + Send + Sync;

/// A read-only [`Filesystem`] made from a flat list of names, such as an archive's or a manifest's.
///
/// ```
/// use tf_plugin_sdk::{Tree, prelude::*};
///
/// fn notes() -> Result<Tree> {
///     let mut tree = Tree::new();
///     for (name, text) in [("work/todo", "train the model\n"), ("work/done", "")] {
///         let metadata = Metadata::file(text.len() as u64);
///         tree.add_file(name, metadata, move || Ok(Box::new(text)))?;
///     }
///     Ok(tree)
/// }
///
/// assert_eq!(notes()?.list(UriBuf::parse("notes:///work")?.as_uri())?.len(), 2);
/// # Ok::<(), Error>(())
/// ```
///
/// - A name implies its directories, and is cleaned as a URI's path is. So `./a//b` and `/../a/b`
///   are `a/b`. A URI's authority is ignored.
/// - Of two files with one name, the later one counts.
/// - An empty file with entries beneath it is a directory, as some tools write those. Any other
///   name that is both a file and a directory is `DATA_LOSS`, since one would hide the other.
pub struct Tree {
    /// The root is first. With no nesting, a deep name cannot overflow the stack.
    nodes: Vec<Node>,
}

enum Node {
    Directory(BTreeMap<Box<[u8]>, usize>),
    File(Metadata, Box<Open>),
}

impl Node {
    const EMPTY: Self = Self::Directory(BTreeMap::new());

    fn metadata(&self) -> Metadata {
        match self {
            Self::Directory(_) => Metadata::dir(),
            Self::File(metadata, _) => metadata.clone(),
        }
    }
}

impl Tree {
    /// An empty root.
    pub fn new() -> Self {
        let nodes = vec![Node::EMPTY];
        Self { nodes }
    }

    /// Adds a file. `open` runs each time that it is opened.
    pub fn add_file(
        &mut self,
        name: impl AsRef<[u8]>,
        metadata: Metadata,
        open: impl Fn() -> Result<Box<dyn RandomAccessFile>> + Send + Sync + 'static,
    ) -> Result<()> {
        let (index, is_new) = self.make(name.as_ref())?;
        match &mut self.nodes[index] {
            Node::Directory(_) if !is_new && metadata.len() > 0 => {
                return Err(clash(name.as_ref()));
            }
            Node::Directory(_) if !is_new => {}
            node => *node = Node::File(metadata, Box::new(open)),
        }
        Ok(())
    }

    /// Adds a directory, which only an empty one needs.
    pub fn add_dir(&mut self, name: impl AsRef<[u8]>) -> Result<()> {
        let (index, _) = self.make(name.as_ref())?;
        self.entries_mut(index, name.as_ref()).map(drop)
    }

    /// Finds a name, or else makes a directory of it and says so.
    fn make(&mut self, name: &[u8]) -> Result<(usize, bool)> {
        let mut segments = Vec::new();
        for segment in name.split(|&byte| byte == b'/') {
            match segment {
                b"" | b"." => {}
                b".." => drop(segments.pop()),
                _ => segments.push(segment),
            }
        }
        segments
            .into_iter()
            .try_fold((0, false), |(at, _), segment| {
                let new = self.nodes.len();
                let entries = self.entries_mut(at, name)?;
                if let Some(&known) = entries.get(segment) {
                    return Ok((known, false));
                }
                entries.insert(segment.into(), new);
                self.nodes.push(Node::EMPTY);
                Ok((new, true))
            })
    }

    fn entries_mut(
        &mut self,
        index: usize,
        name: &[u8],
    ) -> Result<&mut BTreeMap<Box<[u8]>, usize>> {
        let node = &mut self.nodes[index];
        if matches!(node, Node::File(metadata, _) if metadata.len() == 0) {
            *node = Node::EMPTY;
        }
        match node {
            Node::Directory(entries) => Ok(entries),
            Node::File(..) => Err(clash(name)),
        }
    }

    /// Finds `uri`, where the tree's root lies `depth` segments down.
    pub(crate) fn find<'a>(&'a self, uri: Uri<'a>, depth: usize) -> Result<Found<'a>> {
        let mut node = &self.nodes[0];
        for segment in uri.segments().skip(depth) {
            let Node::Directory(entries) = node else {
                return Err(Error::not_a_directory(uri));
            };
            node = &self.nodes[*entries.get(segment).ok_or_else(|| Error::not_found(uri))?];
        }
        let tree = self;
        Ok(Found { tree, node, uri })
    }
}

fn clash(name: &[u8]) -> Error {
    let name = Printable(name);
    Error::data_loss(format!(
        "\"{name}\" needs one name to be both a file and a directory"
    ))
}

pub(crate) struct Found<'a> {
    tree: &'a Tree,
    node: &'a Node,
    uri: Uri<'a>,
}

impl Found<'_> {
    pub fn metadata(&self) -> Metadata {
        self.node.metadata()
    }

    pub fn open(&self) -> Result<Box<dyn RandomAccessFile>> {
        match self.node {
            Node::Directory(_) => Err(Error::is_a_directory(self.uri)),
            Node::File(_, open) => open(),
        }
    }

    pub fn list(&self) -> Result<Vec<Entry>> {
        let Node::Directory(entries) = self.node else {
            return Err(Error::not_a_directory(self.uri));
        };
        let entries = entries
            .iter()
            .map(|(name, &index)| match &self.tree.nodes[index] {
                Node::Directory(_) => Entry::dir(&**name),
                Node::File(metadata, _) => Entry::file(&**name).with_metadata(metadata.clone()),
            });
        Ok(entries.collect())
    }
}

impl Filesystem for Tree {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        Ok(self.find(uri, 0)?.metadata())
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        self.find(uri, 0)?.open()
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        self.find(uri, 0)?.list()
    }
}

impl Default for Tree {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tree").finish_non_exhaustive()
    }
}
