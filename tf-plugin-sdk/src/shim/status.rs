//! Finds TensorFlow's status functions at run time, and reports outcomes through them.
//!
//! Linking to them would fail, as most releases keep them out of the global symbol scope.

use std::ffi::{CStr, CString, c_void};
use std::fmt;
use std::mem::transmute;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::OnceLock;

use tf_plugin_sys::{TF_Code, TF_OK, TF_Status, signature};

use crate::raw::os;
use crate::{Code, Error};

/// Where Python's TensorFlow and the C library keep the status functions, up to the first dot.
const LIBRARIES: [&str; 5] = [
    "libtensorflow_framework",
    "libtensorflow_cc",
    "libtensorflow",
    "_pywrap_tensorflow_common",
    "tensorflow",
];

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

type Symbol = Option<NonNull<c_void>>;

struct Functions {
    set_status: signature::TF_SetStatus,
    set_payload: Option<signature::TF_SetPayload>,
}

/// Finds the functions, or says where it looked.
pub(super) fn connect() -> Result<(), String> {
    let loaded = os::loaded_libraries();
    let in_library = |stem: &str| {
        let name = |path: &&PathBuf| Some(path.file_name()?.to_str()?.split_once('.')?.0 == stem);
        let library = loaded.iter().find(|path| name(path) == Some(true))?;
        Functions::look_up(|symbol| os::symbol_in(library, symbol))
    };
    let functions = LIBRARIES.into_iter().find_map(in_library);
    let functions = functions.or_else(|| Functions::look_up(os::global_symbol));
    let functions = functions.ok_or_else(|| {
        format!(
            "TF_SetStatus is neither in the global symbol scope nor in a loaded TensorFlow library \
             ({}); load TensorFlow before the plugin",
            LIBRARIES.join(", ")
        )
    })?;
    FUNCTIONS.get_or_init(|| functions);
    Ok(())
}

impl Functions {
    fn look_up(find: impl Fn(&CStr) -> Symbol) -> Option<Self> {
        let (set_status, set_payload) = (find(c"TF_SetStatus"), find(c"TF_SetPayload"));
        // SAFETY: symbols with these names have the header's signatures.
        unsafe {
            Some(Self {
                set_status: transmute::<Symbol, Option<signature::TF_SetStatus>>(set_status)?,
                set_payload: transmute::<Symbol, Option<signature::TF_SetPayload>>(set_payload),
            })
        }
    }
}

/// An error in the form that TensorFlow takes. Using or dropping it runs none of the author's code.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    code: Code,
    /// Always UTF-8. With anything else, Python raises `UnicodeDecodeError` and loses the error.
    message: CString,
    payloads: Vec<(CString, CString)>,
    is_routine: bool,
    is_cannot_flush: bool,
}

impl Failure {
    pub fn new(error: &Error, message: &str) -> Self {
        let c_string = |text: &str| CString::new(text.replace('\0', "\\0")).unwrap_or_default();
        let payloads = error.payloads();
        Self {
            code: error.code(),
            is_routine: error.is_routine(),
            is_cannot_flush: error.is_cannot_flush(),
            message: c_string(message),
            payloads: payloads
                .map(|(key, value)| (c_string(key), c_string(value)))
                .collect(),
        }
    }

    pub fn code(&self) -> Code {
        self.code
    }

    pub fn message(&self) -> &str {
        self.message.to_str().unwrap_or_default()
    }

    /// TensorFlow takes OUT_OF_RANGE for the end of a file, whatever the count.
    pub fn never_end_of_file(mut self) -> Self {
        if self.code == Code::OutOfRange {
            self.code = Code::Unknown;
        }
        self
    }

    /// For another plugin, which called in TensorFlow's place.
    pub fn into_error(self) -> Error {
        let error = match self.is_cannot_flush {
            true => Error::cannot_flush(),
            false => Error::new(self.code, self.message()),
        };
        self.payloads.iter().fold(error, |error, (key, value)| {
            error.with_payload(key.to_string_lossy(), value.to_string_lossy())
        })
    }

    pub fn is_routine(&self) -> bool {
        self.is_routine
    }

    pub fn is_cannot_flush(&self) -> bool {
        self.is_cannot_flush
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}: {}",
            self.code,
            self.message.to_string_lossy()
        )
    }
}

/// The status argument of one call.
#[derive(Clone, Copy)]
pub(super) struct Status(*mut TF_Status);

impl Status {
    /// # Safety
    ///
    /// `status` is null or one of the host's, and outlives the result.
    #[inline]
    pub unsafe fn new(status: *mut TF_Status) -> Self {
        Self(status)
    }

    /// Tells the host how a call went, and gives back its value.
    #[inline]
    pub fn report<T>(self, outcome: Result<T, Failure>) -> Option<T> {
        match &outcome {
            Ok(_) => self.succeed(),
            Err(failure) => self.fail(failure),
        }
        outcome.ok()
    }

    #[inline]
    pub fn succeed(self) {
        self.set(TF_OK, c"");
    }

    #[cold]
    pub fn fail(self, failure: &Failure) {
        self.set(failure.code as TF_Code, &failure.message);
        if let Some(set_payload) = self.functions().and_then(|functions| functions.set_payload) {
            for (key, value) in &failure.payloads {
                // SAFETY: `new` was promised a valid status, and the host copies the strings.
                unsafe { set_payload(self.0, key.as_ptr(), value.as_ptr()) };
            }
        }
    }

    #[inline]
    fn set(self, code: TF_Code, message: &CStr) {
        if let Some(functions) = self.functions() {
            // SAFETY: `new` was promised a valid status, and the host copies the string.
            unsafe { (functions.set_status)(self.0, code, message.as_ptr()) };
        }
    }

    /// No slot is registered until the functions are found, so only a null status has none.
    #[inline]
    fn functions(self) -> Option<&'static Functions> {
        FUNCTIONS.get().filter(|_| !self.0.is_null())
    }
}
