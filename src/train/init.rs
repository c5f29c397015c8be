//! The weights that a run begins with.

use crate::data::{Data, Reading};
use crate::error::{Result, fail};
use crate::model::{Layers, ModelFile, Order, Weights};
use crate::settings::Settings;

impl Settings {
    /// The weights that a run begins with: drawn from the seed, or read from [`init`](Self::init).
    ///
    /// # Errors
    /// If that file cannot be read, or its model is not the one that these settings and `data` make.
    pub fn initial_weights(&self, data: &Data) -> Result<Weights> {
        let wanted = self.architecture(data)?;
        let Some(path) = &self.init else {
            return Ok(Weights::initial(&wanted.parameters, self.seed));
        };
        let order = match &self.arrangement.layers {
            Some(layers) => Order::Given(layers),
            None if self.source.reading == Reading::First => Order::LastNumber,
            None => Order::Certain,
        };
        let ModelFile { mut weights, description } = ModelFile::read_in_order(path, order)?;
        let path = path.display();
        let has_other_layers =
            |layers: &Layers| layers.without_dropout() != self.model.without_dropout();
        if weights.parameters != wanted.parameters
            || description.iter().any(|own| has_other_layers(&own.layers))
        {
            let sides = weights.parameters.iter().step_by(2).map(|weight| weight.shape[0]);
            let widths = Vec::from_iter(
                [weights.parameters[0].shape[1]]
                    .into_iter()
                    .chain(sides)
                    .map(|own| own.to_string()),
            );
            let found = match &description {
                Some(own) => own.architecture()?.to_string(),
                None => widths.join(" → "),
            };
            fail!("{path} holds the model {found}, but these settings and this data make {wanted}");
        }
        if let Some(own) = description {
            if own.activation != wanted.activation {
                fail!("{path} was trained with {}, not {}", own.activation, wanted.activation);
            }
            if own.size != data.images.size && self.source.reading != Reading::First {
                let ([height, width], [own_height, own_width]) = (data.images.size, own.size);
                fail!(
                    "{path} takes images of {own_width}×{own_height}, but these are {width}×{height}"
                );
            }
        }
        if self.arrangement.sideways {
            weights.turn_upright()?;
        }
        Ok(weights)
    }
}
