//! The options of `s3://`. Their defaults come from the variables, and then from the profile.

use std::time::Duration;

use aws_credential_types::Credentials;
use tf_plugin_remote::http::{Client, ClientBuilder, Trust};
use tf_plugin_sdk::{ByteSize, Error, Facts, Options, Result};

use super::errors::is_region;
use super::profile::{Location, Profile};
use crate::environment::{Environment, parse_endpoint};

pub const SMALLEST_PART: ByteSize = ByteSize::mib(5);
const LARGEST_COPY_PART: ByteSize = ByteSize::mib(2048);

/// It holds secrets, so it has no `Debug`.
pub struct Settings {
    pub kit: tf_plugin_remote::Settings,
    /// With no slash at its end. `None` for Amazon's own.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub path_style: bool,
    pub anonymous: bool,
    /// Keys from the options or the variables, after the name of that setting.
    pub keys: Option<(&'static str, Credentials)>,
    pub location: Location,
    pub requester_pays: bool,
    pub allows_imds_v1: bool,
    pub client: ClientBuilder,
    pub trust: Trust,
    /// For the services that issue credentials, which the `S3_*` variables say nothing about.
    pub credentials_trust: Trust,
    pub copy_part_size: ByteSize,
    /// What every new object is asked to have.
    pub object_headers: Vec<(&'static str, String)>,
}

/// A value, after the name of the setting that gave it.
type Named<'a> = Option<(&'static str, &'a str)>;

impl Settings {
    /// Also gives the profile as it was read.
    pub async fn read(options: &Options, environment: &Environment) -> Result<(Self, Profile)> {
        options.watch_variables(&["AWS_", "S3_"]);
        let (endpoint, region) = (text(options, "endpoint")?, text(options, "region")?);
        let (chosen_profile, own_keys) = (text(options, "profile")?, option_keys(options)?);
        let addressing = text(options, "addressing")?;
        let anonymous = options.fixed("anonymous", false)?;
        let requester_pays = options.fixed("requester_pays", false)?;
        let copy_part_size = options.fixed("copy_part_size", ByteSize::mib(64))?;
        let object_headers = object_headers(options)?;

        let variable = |names: &[&'static str]| -> Named<'_> {
            (names.iter()).find_map(|&name| Some((name, environment.text(name)?)))
        };
        let keys = match (own_keys, &chosen_profile) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid_argument(
                    "the options profile and access_key_id are both set: a bucket inherits its \
                     scheme's options, and an empty value unsets one, as in access_key_id=\"\", \
                     secret_access_key=\"\"",
                ));
            }
            (None, None) if !anonymous => variable_keys(environment)?,
            (keys, _) => keys,
        };
        let name = named("the option profile", chosen_profile.as_deref())
            .or(variable(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]));
        let is_needed = chosen_profile.is_some() || keys.is_none() && !anonymous;
        let location = Location::new(name.map_or("default", |it| it.1), is_needed, environment);
        let profile = location.read().await?;
        // Skipping a misspelt profile would mean acting with the machine's role.
        if let Some((setting, name)) = name.filter(|&(_, name)| name != "default")
            && is_needed
            && !profile.exists()
        {
            return Err(Error::unauthenticated(format!(
                "{setting} names the profile {name:?}, which is not in {}",
                location.files()
            )));
        }

        // A profile that an option names ranks as an option, so its keys go to its own endpoint.
        let choose = |option, variable, in_profile| -> Named<'_> {
            let [second, third]: [Named<'_>; 2] = match chosen_profile {
                Some(_) => [in_profile, variable],
                None => [variable, in_profile],
            };
            Option::or(option, second).or(third)
        };
        let region = choose(
            named("the option region", region.as_deref()),
            variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]),
            named("the profile's region", profile.get("region")),
        );
        if let Some((setting, _)) = region.filter(|(_, region)| !is_region(region)) {
            let message = format!("{setting} must be a region's name, such as eu-west-1");
            return Err(Error::invalid_argument(message));
        }
        let follows_aws = !(environment.text("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"))
            .or(profile.get("ignore_configured_endpoint_urls"))
            .is_some_and(|text| text.eq_ignore_ascii_case("true"));
        let of_aws = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        let endpoint = choose(
            named("the option endpoint", endpoint.as_deref()),
            variable(&["S3_ENDPOINT"]).or(of_aws.filter(|_| follows_aws)),
            named("the profile's endpoint_url", profile.endpoint()).filter(|_| follows_aws),
        );
        let scheme = match environment.flag("S3_USE_HTTPS")? {
            Some(false) => "http",
            _ => "https",
        };
        let endpoint = endpoint.map(|(setting, text)| parse_endpoint(setting, text, scheme));
        let endpoint = endpoint.transpose()?;
        let addressing = named("the option addressing", addressing.as_deref()).or(named(
            "the profile's addressing_style",
            profile.get_for_s3("addressing_style"),
        ));

        let mut client = Client::builder();
        if let Some(limit) = positive(environment, "S3_CONNECT_TIMEOUT_MSEC")? {
            client = client.connect_timeout(Duration::from_millis(limit));
        }
        let bundle = environment.text("AWS_CA_BUNDLE");
        let credentials_trust = Trust::from_paths(bundle.or(profile.get("ca_bundle")));
        let own_authorities = ["S3_CA_FILE", "S3_CA_PATH"].map(|name| environment.text(name));
        let trust = match (environment.flag("S3_VERIFY_SSL")?, own_authorities) {
            (Some(false), _) => Trust::Anyone,
            (_, [None, None]) => credentials_trust.clone(),
            (_, paths) => Trust::from_paths(paths.into_iter().flatten()),
        };

        let settings = Self {
            kit: kit_defaults(environment)?,
            path_style: path_style(addressing)?.unwrap_or(endpoint.is_some()),
            endpoint: endpoint.map(|url| url.as_str().trim_end_matches('/').to_owned()),
            region: region.map(|(_, region)| region.to_owned()),
            anonymous,
            keys,
            location,
            requester_pays,
            allows_imds_v1: environment.flag("AWS_EC2_METADATA_V1_DISABLED")? != Some(true),
            client,
            trust,
            credentials_trust,
            copy_part_size: copy_part_size.clamp(SMALLEST_PART, LARGEST_COPY_PART),
            object_headers,
        };
        Ok((settings, profile))
    }

    /// In China and in GovCloud, a bucket's name means another bucket.
    pub fn server(&self) -> String {
        match (&self.endpoint, &self.region) {
            (Some(endpoint), _) => endpoint.clone(),
            (None, Some(region)) => format!("Amazon S3, from {region}"),
            (None, None) => "Amazon S3".to_owned(),
        }
    }

    pub fn describe(&self, facts: &Facts) {
        facts.set("endpoint", self.server());
        for (name, value) in &self.object_headers {
            facts.set(name, value);
        }
    }
}

fn named<'a>(setting: &'static str, value: Option<&'a str>) -> Named<'a> {
    value.map(|value| (setting, value))
}

/// An option without surrounding whitespace. A blank one counts as unset.
fn text(options: &Options, name: &str) -> Result<Option<String>> {
    let text = options.fixed(name, String::new())?.trim().to_owned();
    Ok((!text.is_empty()).then_some(text))
}

fn option_keys(options: &Options) -> Result<Option<(&'static str, Credentials)>> {
    let names = ["access_key_id", "secret_access_key", "session_token"];
    let [id, secret, token] = names.map(|name| text(options, name));
    match (id?, secret?, token?) {
        (None, None, None) => Ok(None),
        (Some(id), Some(secret), token) => {
            let keys = Credentials::new(id, secret, token, None, "options");
            Ok(Some(("the option access_key_id", keys)))
        }
        _ => Err(Error::invalid_argument(
            "set both of the options access_key_id and secret_access_key, or no key at all",
        )),
    }
}

fn variable_keys(environment: &Environment) -> Result<Option<(&'static str, Credentials)>> {
    let Some(id) = environment.text("AWS_ACCESS_KEY_ID") else {
        return Ok(None);
    };
    let secret = environment.text("AWS_SECRET_ACCESS_KEY").ok_or_else(|| {
        Error::unauthenticated("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not")
    })?;
    let token = (environment.text("AWS_SESSION_TOKEN")).or(environment.text("AWS_SECURITY_TOKEN"));
    let keys = Credentials::new(id, secret, token.map(Into::into), None, "variables");
    Ok(Some(("AWS_ACCESS_KEY_ID", keys)))
}

/// As in tensorflow-io, 0 asks for the default.
fn positive(environment: &Environment, name: &str) -> Result<Option<u64>> {
    Ok(environment.number(name)?.filter(|&value| value > 0))
}

fn kit_defaults(environment: &Environment) -> Result<tf_plugin_remote::Settings> {
    let mut kit = tf_plugin_remote::Settings::default();
    kit.read_ahead_concurrency = crate::MOST_FETCHES;
    if let Some(limit) = positive(environment, "S3_REQUEST_TIMEOUT_MSEC")? {
        kit.idle_timeout = Duration::from_millis(limit);
    }
    if let Some(size) = positive(environment, "S3_MULTI_PART_DOWNLOAD_CHUNK_SIZE")? {
        kit.read_ahead_chunk_size = ByteSize::new(size);
    }
    if let Some(size) = positive(environment, "S3_MULTI_PART_UPLOAD_CHUNK_SIZE")? {
        kit.part_size = ByteSize::new(size);
    }
    if let Some(count) = positive(environment, "S3_EXECUTOR_POOL_SIZE")? {
        (kit.concurrency, kit.read_ahead_concurrency) = (count as usize, count as usize);
    }
    if environment.flag("S3_DISABLE_MULTI_PART_DOWNLOAD")? == Some(true) {
        kit.read_ahead_concurrency = 1;
    }
    Ok(kit)
}

/// Stores differ in their storage classes and ACLs, so those values are left for them to judge.
fn object_headers(options: &Options) -> Result<Vec<(&'static str, String)>> {
    let word = |name| match options.fixed(name, String::new())?.trim() {
        text if text.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(text.to_owned()),
        _ => Err(Error::invalid_argument(format!(
            "{name} must be one word of ASCII characters"
        ))),
    };
    let key = word("sse_kms_key_id")?;
    let encryption = match (&*word("sse")?.to_ascii_lowercase(), &*key) {
        ("", "") => "",
        ("aes256" | "sse-s3", "") => "AES256",
        ("" | "aws:kms" | "sse-kms", _) => "aws:kms",
        ("aws:kms:dsse", _) => "aws:kms:dsse",
        _ => {
            return Err(Error::invalid_argument(
                "sse must be AES256, aws:kms or aws:kms:dsse, and AES256 takes no sse_kms_key_id",
            ));
        }
    };
    let acl = word("acl")?.to_ascii_lowercase().replace('_', "-");
    let class = word("storage_class")?
        .to_ascii_uppercase()
        .replace('-', "_");
    let mut headers = vec![
        ("x-amz-server-side-encryption", encryption.to_owned()),
        ("x-amz-server-side-encryption-aws-kms-key-id", key),
        ("x-amz-acl", acl),
        ("x-amz-storage-class", class),
    ];
    headers.retain(|(_, value)| !value.is_empty());
    Ok(headers)
}

/// `None` leaves it to whether there is a custom endpoint.
fn path_style(addressing: Named<'_>) -> Result<Option<bool>> {
    let Some((setting, style)) = addressing else {
        return Ok(None);
    };
    match &*style.to_ascii_lowercase() {
        "auto" => Ok(None),
        "path" => Ok(Some(true)),
        "virtual" => Ok(Some(false)),
        _ => Err(Error::invalid_argument(format!(
            "{setting} must be auto, path or virtual"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings> {
        let (options, environment) = (Options::new("s3"), variables.iter().copied().collect());
        futures::executor::block_on(Settings::read(&options, &environment)).map(|read| read.0)
    }

    #[test]
    fn an_endpoint_is_read_as_people_write_it() {
        for (endpoint, use_https, expected) in [
            ("localhost:9000", "", "https://localhost:9000"),
            (" localhost:9000/\r", "0", "http://localhost:9000"),
            ("[::1]:9000", "False", "http://[::1]:9000"),
            ("HTTPS://Localhost", "0", "https://localhost"),
        ] {
            let settings = read(&[("S3_ENDPOINT", endpoint), ("S3_USE_HTTPS", use_https)]);
            assert_eq!(settings.unwrap().endpoint.unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_value_is_refused_by_name_and_not_shown() {
        for (name, value) in [
            ("S3_ENDPOINT", "https://user:secret@localhost"),
            ("AWS_ENDPOINT_URL", "ftp://secret"),
            ("S3_VERIFY_SSL", "secret"),
            ("AWS_REGION", "secret.test/"),
            ("AWS_ACCESS_KEY_ID", "secret"),
            ("S3_REQUEST_TIMEOUT_MSEC", "secret"),
        ] {
            let message = read(&[(name, value)]).err().unwrap().to_string();
            assert!(
                message.contains(name) && !message.contains("secret"),
                "{message}"
            );
        }
    }

    #[test]
    fn turning_verification_off_for_s3_leaves_it_on_for_credentials() {
        let settings = read(&[("S3_VERIFY_SSL", "0")]).unwrap();
        assert_eq!(
            (settings.trust, settings.credentials_trust),
            (Trust::Anyone, Trust::System)
        );
    }

    #[test]
    fn options_for_new_objects_are_read_as_people_write_them() {
        let values = |given: &[(&str, &str)]| {
            let add = |options: Options, &(name, value): &(&str, &str)| options.with(name, value);
            let headers = object_headers(&given.iter().fold(Options::new("s3"), add)).ok()?;
            Some(Vec::from_iter(headers.into_iter().map(|(_, value)| value)).join(" "))
        };
        let key = ("sse_kms_key_id", "alias/Key");
        for (given, expected) in [
            (&[][..], Some("")),
            (&[("sse", " aes256\n")], Some("AES256")),
            (&[("sse", "SSE-KMS")], Some("aws:kms")),
            (&[key], Some("aws:kms alias/Key")),
            (&[("acl", "PUBLIC_READ")], Some("public-read")),
            (&[("storage_class", "standard-ia")], Some("STANDARD_IA")),
            (&[("sse", "AES256"), key], None),
            (&[("sse", "yes")], None),
            (&[("acl", "private\r\nx-amz-acl: public-read")], None),
        ] {
            assert_eq!(values(given).as_deref(), expected, "{given:?}");
        }
    }
}
