//! Where values lie along an axis, and which of them get a label.

/// About how many steps a linear axis has.
const STEPS: f64 = 6.0;
/// The most labels on a logarithmic axis.
const LOG_TICKS: usize = 10;
/// Room beyond the outermost values, as a share of their span.
const PADDING: f64 = 0.03;

/// How an axis spaces its values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// Evenly, over the values.
    #[default]
    Linear,
    /// Evenly, over the values and 0.
    FromZero,
    /// By ratios. Values that are not positive are left out.
    Log,
}

impl Scale {
    fn apply(self, value: f64) -> Option<f64> {
        Some(if self == Self::Log { value.log10() } else { value }).filter(|value| value.is_finite())
    }
}

/// An axis fitted to its values.
pub struct Ruler {
    scale: Scale,
    /// The ends, as logarithms on such a scale.
    low: f64,
    high: f64,
}

impl Ruler {
    pub fn new(scale: Scale, values: impl Iterator<Item = f64>) -> Self {
        let values = values.filter_map(|value| scale.apply(value)).chain((scale == Scale::FromZero).then_some(0.0));
        let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or_default();
        let padding =
            if high - low > 1e-12 * high.abs() { PADDING * (high - low) } else { (1e-9 * high.abs()).max(1.0) };
        Self {
            scale,
            low: if scale == Scale::FromZero && low == 0.0 { low } else { low - padding },
            high: high + padding,
        }
    }

    /// A value's place from 0 to 1, if it has one.
    pub fn place(&self, value: f64) -> Option<f64> {
        self.scale.apply(value).map(|value| (value - self.low) / (self.high - self.low))
    }

    /// The places of some round values, with their labels.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let values = match self.scale {
            Scale::Log if self.high - self.low >= 1.0 => self.by_ratios(),
            Scale::Log => evenly(10f64.powf(self.low), 10f64.powf(self.high)),
            _ => evenly(self.low, self.high),
        };
        let is_plain = values.iter().all(|&value| value == 0.0 || (1e-5..1e7).contains(&value.abs()));
        let label = |value: f64| if is_plain || value == 0.0 { format!("{value}") } else { format!("{value:e}") };
        values.into_iter().filter_map(|value| Some((self.place(value)?, label(value)))).collect()
    }

    /// 1, 2 and 5 times each power of ten, or fewer if those would crowd.
    fn by_ratios(&self) -> Vec<f64> {
        let within = |digits: &[i64], stride: usize| -> Vec<f64> {
            let powers = (self.low.floor() as i32..=self.high.floor() as i32).step_by(stride);
            let values = powers.flat_map(|power| digits.iter().map(move |&digit| decimal(digit, power)));
            values.filter(|value| (self.low..=self.high).contains(&value.log10())).collect()
        };
        let stride = ((self.high - self.low) as usize).div_ceil(LOG_TICKS);
        Some(within(&[1, 2, 5], 1)).filter(|ticks| ticks.len() <= LOG_TICKS).unwrap_or_else(|| within(&[1], stride))
    }
}

/// The multiples between two values of a step that is 1, 2 or 5 times a power of ten.
fn evenly(low: f64, high: f64) -> Vec<f64> {
    let rough = (high - low) / STEPS;
    let power = rough.log10().floor() as i32;
    let digit = [1, 2, 5].into_iter().find(|&digit| 1.4 * decimal(digit, power) >= rough).unwrap_or(10);
    let step = decimal(digit, power);
    ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|count| decimal(count * digit, power)).collect()
}

/// `digits` times a power of ten. Parsing gives the float that prints as those digits, where a product may not.
fn decimal(digits: i64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_round_numbers_on_every_scale() {
        let labels = |scale, values: &[f64]| {
            let ticks = Ruler::new(scale, values.iter().copied()).ticks();
            ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(labels(Scale::Linear, &[1001.0, 1100.0]), "1000 1020 1040 1060 1080 1100");
        assert_eq!(labels(Scale::Linear, &[7.0, f64::NAN]), "6 6.5 7 7.5 8");
        assert_eq!(labels(Scale::FromZero, &[0.3, 0.6]), "0 0.1 0.2 0.3 0.4 0.5 0.6");
        assert_eq!(labels(Scale::FromZero, &[3e-9]), "0 5e-10 1e-9 1.5e-9 2e-9 2.5e-9 3e-9");
        assert_eq!(labels(Scale::FromZero, &[]), "0 0.2 0.4 0.6 0.8 1");
        assert_eq!(labels(Scale::Log, &[0.0, 0.1, 5.0]), "0.1 0.2 0.5 1 2 5");
        assert_eq!(labels(Scale::Log, &[1e-3, 10.0]), "0.001 0.01 0.1 1 10");
        assert_eq!(labels(Scale::Log, &[21.0, 29.0]), "22 24 26 28");
    }

    #[test]
    fn a_logarithmic_axis_spaces_ratios_evenly() {
        let ruler = Ruler::new(Scale::Log, [1.0, 100.0].into_iter());
        assert!((ruler.place(10.0).unwrap() - 0.5).abs() < 1e-12);
        assert_eq!(ruler.place(0.0), None);
    }
}
