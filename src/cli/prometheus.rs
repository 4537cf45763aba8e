//! The options that name a Prometheus, and get kres let in.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use super::source::spelled;
use crate::error::{Error, Result};
use crate::model::moment;
use crate::source::{Address, Matchers, PrometheusSettings, SourceSettings, Verbosity};

#[derive(clap::Args)]
#[command(next_help_heading = "Prometheus")]
pub struct PrometheusArgs {
    /// A URL, or NAMESPACE/SERVICE:PORT in the cluster; by default KRES_PROMETHEUS
    #[arg(long, global = true, value_name = "URL")]
    prometheus: Option<String>,
    /// Only the series with these labels, such as 'cluster="prod"'
    #[arg(long, global = true, value_name = "LABELS", hide_short_help = true)]
    prometheus_selector: Option<Matchers>,
    /// Send the bearer token in this file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    prometheus_token_file: Option<PathBuf>,
    /// Send this user and password; by default KRES_PROMETHEUS_BASIC_AUTH
    #[arg(
        long,
        global = true,
        value_name = "USER:PASSWORD",
        hide_short_help = true
    )]
    prometheus_basic_auth: Option<String>,
    /// Send this header, such as 'X-Scope-OrgID: team-a'
    #[arg(long, global = true, value_name = "HEADER", hide_short_help = true)]
    prometheus_header: Vec<String>,
    /// Trust the certificate authority in this file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    prometheus_ca_file: Option<PathBuf>,
    /// Give up on a query after this long
    #[arg(long, global = true, value_name = "TIME", hide_short_help = true, value_parser = timeout)]
    prometheus_timeout: Option<Duration>,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    moment::wait_duration(text).ok_or("give a time such as 30s or 5m")
}

impl PrometheusArgs {
    /// None if one may hold a secret: it cannot be printed, and the rest would be refused without it.
    pub fn to_repeat(&self) -> Vec<String> {
        let address = (self.prometheus.as_deref()).and_then(|it| Address::parse(it).ok());
        if self.prometheus_basic_auth.is_some()
            || !self.prometheus_header.is_empty()
            || matches!(address, Some(Address::Url { login: Some(_), .. }))
        {
            return Vec::new();
        }
        let selector = self.prometheus_selector.as_ref().map(ToString::to_string);
        [
            address.map(|it| spelled("prometheus", it.to_string())),
            selector.map(|it| spelled("prometheus-selector", it)),
            (self.prometheus_token_file.as_ref()).map(|it| spelled("prometheus-token-file", it)),
            (self.prometheus_ca_file.as_ref()).map(|it| spelled("prometheus-ca-file", it)),
        ]
        .into_iter()
        .flatten()
        .flatten()
        .collect()
    }

    pub fn resolve(
        self,
        source: &SourceSettings,
        verbosity: Verbosity,
    ) -> Result<Option<PrometheusSettings>> {
        // A variable that was set for a real cluster has no bearing on a sample.
        let is_real = !matches!(source, SourceSettings::Demo(_));
        let variable = |name| env::var(name).ok().filter(|it| is_real && !it.is_empty());
        let is_for_a_url = self.prometheus_token_file.is_some()
            || self.prometheus_basic_auth.is_some()
            || !self.prometheus_header.is_empty()
            || self.prometheus_ca_file.is_some()
            || self.prometheus_timeout.is_some();
        let is_typed = self.prometheus.is_some();
        let Some(address) = self.prometheus.or_else(|| variable("KRES_PROMETHEUS")) else {
            if is_for_a_url || self.prometheus_selector.is_some() {
                return Err(Error::usage("no Prometheus is named").hint("add --prometheus URL"));
            }
            return Ok(None);
        };
        let address = Address::parse(&address)?;
        if address.needs_cluster() && is_for_a_url {
            return Err(Error::usage(
                "a Service is reached as the cluster's account, so of the other --prometheus options it takes only the selector",
            )
            .hint("use kubectl port-forward, and give its URL"));
        }
        if address.needs_cluster() && !matches!(source, SourceSettings::Live(_)) {
            let error = Error::usage("--from and --demo read no cluster, so they reach no Service");
            return match is_typed {
                true => Err(error.hint("give --prometheus a URL")),
                false => Ok(None),
            };
        }
        Ok(Some(PrometheusSettings {
            address,
            selector: self.prometheus_selector.unwrap_or_default(),
            token_file: self.prometheus_token_file,
            basic_auth: (self.prometheus_basic_auth)
                .or_else(|| variable("KRES_PROMETHEUS_BASIC_AUTH")),
            headers: self.prometheus_header,
            ca_file: self.prometheus_ca_file,
            timeout: self.prometheus_timeout,
            verbosity,
        }))
    }
}
