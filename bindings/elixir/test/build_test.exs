defmodule Braze.BuildTest do
  use ExUnit.Case, async: true

  @package Path.expand("..", __DIR__)

  @tag skip: !System.get_env("BRAZE_LIBRARY") && "needs BRAZE_LIBRARY"
  test "the package builds against an installed braze, whatever the folders are called" do
    root = Path.join(System.tmp_dir!(), "braze pré [1],#{System.pid()}")
    on_exit(fn -> File.rm_rf!(root) end)
    File.mkdir!(root)
    for name <- ~w(mix.exs lib c_src), do: File.cp_r!(Path.join(@package, name), Path.join(root, name))
    File.ln_s!(Path.expand("../../include", @package), Path.join(root, "include"))
    File.ln_s!(Path.expand("libmlxc.so", System.get_env("BRAZE_LIBRARY")), Path.join(root, "libmlxc.so"))

    File.write!(Path.join(root, "braze.pc"), """
    Name: braze
    Description: The library under test
    Version: 0
    Cflags: -I${pcfiledir}/include
    Libs: -L${pcfiledir} -lmlxc
    """)

    env = [{"BRAZE_LIBRARY", nil}, {"MIX_BUILD_ROOT", nil}, {"PKG_CONFIG_PATH", root}, {"CFLAGS", "-O0"}]
    program = "IO.inspect(Braze.to_list(Braze.Ops.add(1, 2)))"
    assert {output, 0} = System.cmd("mix", ["run", "-e", program], cd: root, env: env, stderr_to_stdout: true)
    assert String.ends_with?(output, "\n3\n")
  end
end
