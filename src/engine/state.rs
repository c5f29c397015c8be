//! An optimizer's state on the host: named tensors of any shape, as a checkpoint holds them.

use crate::model::{Parameter, transposed};
use burn::optim::StateSink;
use burn::tensor::TensorData;

/// It is empty before the first step.
#[derive(Default)]
pub struct OptimizerState(pub StateSink);

impl OptimizerState {
    /// Adds a rule's `state` for `parameter`. It is stored transposed, as the parameter is.
    pub fn insert(
        &mut self,
        state: &str,
        parameter: &Parameter,
        shape: [usize; 2],
        values: &[f32],
    ) {
        let [rows, columns] = shape;
        let shape =
            if shape == parameter.matrix() { &parameter.shape[..] } else { &[columns, rows] };
        let data = TensorData::new(transposed(values, columns), shape.to_vec());
        self.0.push_tensor(state, &parameter.name, data);
    }

    /// The matrix that [`insert`](Self::insert) added, or before the first step zeros.
    pub fn get(&self, state: &str, parameter: &Parameter) -> TensorData {
        let name = format!("{state}.{}", parameter.name);
        let Some((_, data)) = self.0.tensors.iter().find(|(own, _)| *own == name) else {
            let [rows, columns] = parameter.matrix();
            return TensorData::new(vec![0f32; rows * columns], [rows, columns]);
        };
        let (values, columns) = (Vec::from_iter(data.iter::<f32>()), data.shape()[0]);
        let rows = values.len() / columns;
        TensorData::new(transposed(&values, rows), [rows, columns])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ParameterRole;

    #[test]
    fn a_state_of_any_shape_comes_back_as_it_went_in() {
        let (name, role) = ("l1.weight".into(), ParameterRole::HiddenWeight);
        let filters = Parameter { name, shape: vec![3, 1, 2, 2], role };
        let mut state = OptimizerState::default();
        for (name, shape @ [rows, columns]) in [("m", [4, 3]), ("gram", [4, 4]), ("r", [1, 3])] {
            let values = Vec::from_iter((0..rows * columns).map(|at| at as f32));
            state.insert(name, &filters, shape, &values);
            assert_eq!(state.get(name, &filters), TensorData::new(values, shape));
        }
        assert_eq!(state.0.tensors[0].1.shape().to_vec(), filters.shape);
    }
}
