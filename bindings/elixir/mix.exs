defmodule Mix.Tasks.Compile.BrazeNif do
  @moduledoc """
  Builds the NIF with `$CC` and `$CFLAGS`: against the library in the folder `$BRAZE_LIBRARY` and this checkout's
  headers, or else against the installed braze that pkg-config finds.
  """
  use Mix.Task.Compiler

  # Never unloaded, since the library keeps pointers to its error handler and destructors.
  @flags ~w(-std=c11 -D_POSIX_C_SOURCE=200809L -O2 -Wall -Wextra -Wshadow -Wno-unused-parameter
            -fPIC -fvisibility=hidden -shared -pthread -Wl,-z,nodelete)

  @impl true
  def run(arguments) do
    target = Path.join(Mix.Project.app_path(), "priv/braze_nif.so")
    manifest = Path.join(Mix.Project.manifest_path(), "compile.braze_nif")
    command = command(target, "--warnings-as-errors" in arguments)
    signature = Enum.join(command -- ["-Werror"], "\n")

    if "--force" in arguments or Mix.Utils.stale?(c_files(), [target]) or File.read(manifest) != {:ok, signature} do
      Enum.each([target, manifest], &File.mkdir_p!(Path.dirname(&1)))
      Mix.shell().info("Compiling the NIF")
      IO.write(run!(command, "the NIF did not compile"))
      File.write!(manifest, signature)
      {:ok, []}
    else
      {:noop, []}
    end
  end

  defp command(target, strict?) do
    sources = Enum.filter(c_files(), &String.ends_with?(&1, ".c"))
    flags = @flags ++ if(strict?, do: ["-Werror"], else: []) ++ words("CFLAGS", "")
    words("CC", "cc") ++ flags ++ ["-isystem", erlang_headers(), "-o", target] ++ sources ++ braze_flags()
  end

  defp erlang_headers do
    folder = Path.join(:code.root_dir(), "erts-#{:erlang.system_info(:version)}/include")
    File.exists?(Path.join(folder, "erl_nif.h")) || Mix.raise("there is no erl_nif.h in #{folder}: install erlang-dev")
    folder
  end

  # Path.wildcard would read brackets in the checkout's own path as a pattern.
  defp c_files do
    folder = Path.join(__DIR__, "c_src")
    for name <- Enum.sort(File.ls!(folder)), do: Path.join(folder, name)
  end

  defp braze_flags do
    flags =
      case System.get_env("BRAZE_LIBRARY") do
        nil -> installed_flags()
        folder -> ["-I" <> Path.expand("../../include", __DIR__), "-L" <> Path.expand(folder), "-lmlxc"]
      end

    flags ++ for "-L" <> folder <- flags, word <- ["-Xlinker", "-rpath", "-Xlinker", folder], do: word
  end

  # pkg-config puts a backslash before each unusual byte, even within a character.
  defp installed_flags do
    advice = "install braze, or set BRAZE_LIBRARY to the folder that holds libmlxc.so"
    text = run!(~w(pkg-config --cflags --libs braze), advice)
    for [word] <- Regex.scan(~r/(?:\\.|[^ \n])+/, text), do: Regex.replace(~r/\\(.)/, word, "\\1")
  end

  defp words(variable, default), do: OptionParser.split(System.get_env(variable, default))

  defp run!([program | arguments], advice) do
    System.find_executable(program) || Mix.raise("#{advice}: there is no #{program}")
    {output, status} = System.cmd(program, arguments, stderr_to_stdout: true)
    if status == 0, do: output, else: Mix.raise("#{advice}:\n#{output}")
  end
end

defmodule Braze.MixProject do
  use Mix.Project

  def project do
    [app: :braze, version: "0.1.0", elixir: "~> 1.14", compilers: [:braze_nif | Mix.compilers()]]
  end
end
