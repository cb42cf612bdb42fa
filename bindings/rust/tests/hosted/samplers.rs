//! Random draws. The answers are those that the same key gives in Python, on braze and on MLX.

use mlx_rs::random::{self, categorical, randint, ShapeOrCount};
use mlx_rs::{array, error::Result, Array};

use crate::support::*;

fn draw(logits: Array, shape: impl Into<Option<ShapeOrCount<'static>>>) -> Result<Array> {
    categorical(logits, None, shape.into(), &key())
}

fn second_draw_after_seeding() -> Result<Array> {
    random::seed(3)?;
    random::uniform::<_, f32>(0, 1, &[2], None)?;
    random::uniform::<_, f32>(0, 1, &[2], None)
}

cases! {
    uniform: random::uniform::<_, f32>(-1, 2, &[3], &key()) => Float32 [3] [-0.325046, 0.278481, 0.360828];
    normal: random::normal::<f32>(&[3], 1.0, 2.0, &key()) => Float32 [3] [-0.510932, 0.627684, 0.766905];
    multivariate: random::multivariate_normal::<f32>(array!([0.0, 0.0]), array!([4.0, 1.0]).diag(0)?, &[2], &key())
        => Float32 [2, 2] [-1.51093, -0.737737, -0.233095, -0.685665];
    truncated_normal: random::truncated_normal::<_, f32>(0, 1, &[2], &key()) => Float32 [2] [0.0388659, 0.926265];
    gumbel: random::gumbel::<f32>(&[3], &key()) => Float32 [3] [-0.399932, 0.159067, 0.235066];
    bernoulli: random::bernoulli(&array!(0.5), &[8], &key()) => Bool [8] [1, 1, 1, 1, 0, 0, 0, 0];
    seeded: second_draw_after_seeding() => Float32 [2] [0.465738, 0.0317038];
    split_key: random::split(key(), 2)?.1 => Uint32 [2] [1948237315, 1058547403];

    randint_rounds_down: randint::<_, i32>(-5, 5, &[10], &key()) => Int32 [10] [3, -3, -3, 3, -3, -1, -3, 1, 1, 3];
    randint_bytes: randint::<_, u8>(250, 256, &[8], &key()) => Uint8 [8] [250, 252, 252, 250, 254, 255, 255, 255];
    randint_empty_range: randint::<_, i32>(5, 2, &[2], &key()) => Int32 [2] [5, 5];
    categorical_rows: draw(wave(&[8, 4]), None) => Uint32 [8] [2, 2, 1, 2, 2, 0, 2, 0];
    categorical_rows_counted: draw(a(), ShapeOrCount::Count(4)) => Uint32 [2, 4] [0, 2, 0, 2, 0, 1, 0, 0];
    categorical_rows_shaped: draw(a(), ShapeOrCount::Shape(&[4, 2])) => Uint32 [4, 2] [2, 0, 2, 0, 2, 2, 2, 0];
    categorical_vector: draw(wave(&[100]), None) => Uint32 [] [57];
    categorical_one_row: draw(wave(&[1, 100]), None) => Uint32 [1] [83];
    categorical_one_counted: draw(wave(&[1, 9]), ShapeOrCount::Count(8)) => Uint32 [1, 8] [0, 2, 1, 0, 7, 8, 7, 7];
    categorical_one_shaped: draw(wave(&[9]), ShapeOrCount::Shape(&[2, 4])) => Uint32 [2, 4] [0, 2, 1, 0, 7, 8, 7, 7];
    categorical_certain: draw(array!([0.0, f32::INFINITY, 1.0]), ShapeOrCount::Count(3)) => Uint32 [3] [1, 1, 1];
}

refusals! {
    randint_floats: randint::<_, f32>(0, 1, None, &key()) => "float32";
    categorical_bad_axis: categorical(a(), 2, None, &key()) => "axis 2";
    categorical_negative_count: draw(wave(&[3]), ShapeOrCount::Count(-2)) => "-2";
}
