# Fits a small network to a sine wave, then shares the compiled model between processes.
import Braze.Ops, only: [add: 2, subtract: 2, multiply: 2, matmul: 2, tanh: 1, sin: 1, square: 1, mean: 1]
alias Braze.Random

predict = fn params, x ->
  x |> matmul(params.w1) |> add(params.b1) |> tanh() |> matmul(params.w2)
end

loss = fn params, x, y -> predict.(params, x) |> subtract(y) |> square() |> mean() end
loss_and_gradients = Braze.value_and_grad(loss)

# One call takes 500 steps: the loop, the gradient and the update are all in the graph.
train =
  Braze.compile(fn params, x, y, rate ->
    step = fn params, nil ->
      {value, gradients} = loss_and_gradients.(params, x, y)
      {Map.merge(params, gradients, fn _, weight, slope -> subtract(weight, multiply(slope, rate)) end), value}
    end

    Braze.scan(params, nil, step, length: 500)
  end)

[data_key, key1, key2, key3] = Random.split(Random.key(0), 4)
x = data_key |> Random.uniform({256, 1}) |> multiply(6) |> subtract(3)

params = %{
  w1: Random.normal(key1, {1, 32}),
  b1: Random.normal(key2, {32}),
  w2: multiply(Random.normal(key3, {32, 1}), 0.1)
}

params =
  Enum.reduce(1..4, params, fn round, params ->
    {params, losses} = train.(params, x, sin(x), 0.03)
    IO.puts("step #{round * 500}: loss #{losses |> Braze.to_list() |> List.last() |> Float.round(5)}")
    params
  end)

model = Braze.compile(predict)

[-2.0, -1.0, 0.5, 1.5]
|> Task.async_stream(fn point -> {point, Braze.to_list(model.(params, Braze.tensor([[point]])))} end)
|> Enum.each(fn {:ok, {point, [[guess]]}} ->
  exact = :math.sin(point)
  IO.puts("sin(#{point}) = #{Float.round(exact, 3)}, and the model says #{Float.round(guess, 3)}")
  abs(guess - exact) < 0.1 or raise "the model has not learned"
end)
