//! What OpenCost says that each node costs.

use super::Prometheus;
use super::grid::Grid;
use super::scope::{Exporter, Filter, Label, node_names};
use crate::error::Result;
use crate::model::money::Prices;

const HOURLY_COST: &str = "node_total_hourly_cost";
const LATELY: i64 = 3600;

impl Prometheus {
    /// `None` where it has no such series. OpenCost gives 0 for a node whose price it does not know.
    pub fn node_prices(&self) -> Result<Option<Prices>> {
        let scope = self.scope(Exporter::OpenCost, Grid::back(LATELY, self.now, 60))?;
        let by = format!("{},instance", scope.by(&[Label::Node]));
        let found = self.query(scope.latest(HOURLY_COST, &Filter::default(), &by))?;
        let priced = found.iter().filter_map(|series| {
            let own = Some(scope.get(series, Label::Node)).filter(|it| !it.is_empty());
            let name = own.or_else(|| node_names(series).next())?;
            Some((name.to_owned(), series.value().filter(|it| *it > 0.0)?))
        });
        Ok((!found.is_empty()).then(|| Prices::ByNode(priced.collect())))
    }
}
