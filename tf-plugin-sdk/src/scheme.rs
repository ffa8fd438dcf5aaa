//! How a URI scheme gets its filesystem.

use std::cell::RefCell;
use std::{fmt, ptr};

use crate::{Error, Filesystem, Options, Pattern, Result, UriBuf, catch_panic};

type Constructor = dyn Fn(&Options) -> Result<Box<dyn Filesystem>> + Send + Sync;

thread_local! {
    /// The schemes whose constructors this thread is in. One may use another.
    static CONSTRUCTING: RefCell<Vec<*const Scheme>> = const { RefCell::new(Vec::new()) };
}

/// A constructor together with the way that its scheme treats URIs.
///
/// [`export_plugin!`](crate::export_plugin) takes a bare constructor too, so only a scheme that
/// departs from the defaults names this type.
pub struct Scheme {
    constructor: Box<Constructor>,
    verbatim: bool,
    /// The scheme that this one is an alias of.
    target: Option<&'static str>,
}

impl Scheme {
    /// A scheme with the default settings.
    pub fn new<Form>(constructor: impl IntoScheme<Form>) -> Self {
        constructor.into_scheme()
    }

    /// A second name for another scheme of the same plugin, as `s3a` is for `s3`.
    ///
    /// The two share their options and their filesystem, which sees every URI under the scheme
    /// `target`. Registration fails unless the plugin has a constructor for `target`.
    pub fn alias_of(target: &'static str) -> Self {
        Self {
            constructor: Box::new(|_| Err(Error::invalid_argument("an alias has no constructor"))),
            verbatim: false,
            target: Some(target),
        }
    }

    /// Passes URIs on exactly as the user wrote them, as HTTP needs.
    ///
    /// Paths are not cleaned. Messages hide the query, which can hold a signature, and a URI with
    /// a query is never a glob pattern.
    #[must_use]
    pub fn verbatim_uris(mut self) -> Self {
        self.verbatim = true;
        self
    }

    pub(crate) fn target(&self) -> Option<&'static str> {
        self.target
    }

    pub(crate) fn construct(&self, options: &Options) -> Result<Box<dyn Filesystem>> {
        let _ = CONSTRUCTING.try_with(|schemes| schemes.borrow_mut().push(self));
        let outcome = catch_panic(|| (self.constructor)(options));
        let _ = CONSTRUCTING.try_with(|schemes| schemes.borrow_mut().pop());
        outcome
    }

    /// Whether this thread would wait for itself, if it waited for the constructor.
    pub(crate) fn is_constructing(&self) -> bool {
        CONSTRUCTING.try_with(|schemes| schemes.borrow().contains(&ptr::from_ref(self))) == Ok(true)
    }

    pub(crate) fn parse_uri(&self, text: &[u8]) -> Result<UriBuf> {
        match self.verbatim {
            true => UriBuf::parse_verbatim(text),
            false => UriBuf::parse(text),
        }
    }

    pub(crate) fn parse_pattern(&self, text: &[u8]) -> Result<Pattern> {
        Pattern::parse_as(text, self.verbatim)
    }
}

impl fmt::Debug for Scheme {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut scheme = formatter.debug_struct("Scheme");
        scheme
            .field("verbatim", &self.verbatim)
            .field("alias_of", &self.target)
            .finish_non_exhaustive()
    }
}

/// What [`export_plugin!`](crate::export_plugin) accepts after `=>`: a `Fn() -> Result<F>`, a
/// `Fn(&Options) -> Result<F>` or a [`Scheme`]. The compiler infers `Form`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a constructor of a filesystem",
    label = "write `|| Ok(MyFilesystem)` or `|options: &Options| MyFilesystem::new(options)`",
    note = "a closure's parameter needs its type, `&Options`, written out",
    note = "it must return `tf_plugin_sdk::Result<F>`, where `F` implements `Filesystem`"
)]
pub trait IntoScheme<Form>: sealed::Sealed<Form> {
    /// Wraps the constructor.
    fn into_scheme(self) -> Scheme;
}

mod sealed {
    pub trait Sealed<Form> {}
    pub enum Ready {}
    pub enum WithOptions {}
    pub enum WithoutOptions {}
}

impl sealed::Sealed<sealed::Ready> for Scheme {}

impl IntoScheme<sealed::Ready> for Scheme {
    fn into_scheme(self) -> Scheme {
        self
    }
}

impl<C> sealed::Sealed<sealed::WithOptions> for C {}

impl<C, F> IntoScheme<sealed::WithOptions> for C
where
    C: Fn(&Options) -> Result<F> + Send + Sync + 'static,
    F: Filesystem,
{
    fn into_scheme(self) -> Scheme {
        Scheme {
            constructor: Box::new(move |options| Ok(Box::new(self(options)?))),
            verbatim: false,
            target: None,
        }
    }
}

impl<C> sealed::Sealed<sealed::WithoutOptions> for C {}

impl<C, F> IntoScheme<sealed::WithoutOptions> for C
where
    C: Fn() -> Result<F> + Send + Sync + 'static,
    F: Filesystem,
{
    fn into_scheme(self) -> Scheme {
        Scheme::new(move |_: &Options| self())
    }
}
