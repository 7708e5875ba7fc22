"""A ring of small processors with random programs, simulated by Verilator and built with its own makefile."""

import random
import shlex
from collections.abc import Sequence
from pathlib import Path

from bench.quality.generated.project import Project
from bench.support.commands import llvm_tool, run, system_tool
from parpm.speedup.measure import Command

_PROCESSORS = 24  # enough for the launcher to split the model at its default settings
_OPERATIONS = (
    "registers[{d}] <= registers[{a}] + (inbox ^ 32'd{k});",
    "registers[{d}] <= registers[{a}] * 32'd{k} - registers[{b}];",
    "registers[{d}] <= $signed(registers[{a}]) >>> registers[{b}][4:0];",
    "registers[{d}] <= registers[{a}] / (registers[{b}] % 32'd{k} + 1);",
    "memory[registers[{a}][3:0]] <= registers[{b}] + 32'd{k};",
    "registers[{d}] <= memory[inbox[7:4]] ^ wide[registers[{a}][5:0] +: 32];",
    "wide <= {{wide[94:0], wide[127:95]}} + {{4{{registers[{a}] ^ 32'd{k}}}}};",
    "if (registers[{a}] < registers[{b}]) outbox <= outbox + registers[{d}]; else registers[{d}] <= ~inbox;",
)
_PROCESSOR = """
module processor{index}(input clock, input [31:0] inbox, output reg [31:0] outbox);
  /*verilator no_inline_module*/
  reg [31:0] registers[0:7];
  reg [31:0] memory[0:15];
  reg [127:0] wide = {index};
  reg [4:0] counter = 0;
  initial begin
    outbox = {index};
    for (int i = 0; i < 8; i++) registers[i] = i * 77 + {index};
    for (int i = 0; i < 16; i++) memory[i] = i * i;
  end
  always @(posedge clock) begin
    counter <= counter + 1;
    outbox <= outbox * 33 + registers[counter[2:0]] + inbox;
    case (counter)
{program}
    endcase
  end
  final $display("processor {index}: %h %0d", wide, memory[3]);
endmodule
"""
_RING = """
module ring(input clock, input [31:0] stimulus, output [31:0] response);
  wire [31:0] link0 = response ^ stimulus;
{instances}
  assign response = link{count};
endmodule
"""
_TEST_BENCH = """#include <cstdio>
#include "Vring.h"

int main() {
  VerilatedContext context;
  Vring ring(&context);
  for (unsigned cycle = 0; cycle < 20000; cycle++) {
    ring.stimulus = cycle * 2654435761u;
    for (int level : {0, 1}) {
      ring.clock = level;
      ring.eval();
    }
    if (cycle % 500 == 0) std::printf("cycle %u: %08x\\n", cycle, ring.response);
  }
  ring.final();
}
"""


def verilator_model() -> Project:
    def generate(folder: Path) -> None:
        (folder / "ring.sv").write_text(_design(_PROCESSORS))
        (folder / "bench.cpp").write_text(_TEST_BENCH)
        flags = ["--cc", "--exe", "--output-split", "0", "--top-module", "ring", "--Mdir", ".", "-Wno-lint"]
        run([system_tool("verilator"), *flags, "ring.sv", "bench.cpp"], directory=folder)

    return Project(generate, _steps, ["./Vring"], "Vring__ALL.cpp")


def _design(processors: int) -> str:
    generator = random.Random(0)
    modules, instances = [], []
    for index in range(processors):
        program = []
        for address in range(32):
            operands = {name: generator.randrange(8) for name in "abd"} | {"k": generator.randrange(3, 2**31)}
            program.append(f"      {address}: {generator.choice(_OPERATIONS).format(**operands)}")
        modules.append(_PROCESSOR.format(index=index, program="\n".join(program)))
        instances.append(f"  wire [31:0] link{index + 1};")
        instances.append(f"  processor{index} p{index}(clock, link{index}, link{index + 1});")
    return "".join(modules) + _RING.format(count=processors, instances="\n".join(instances))


def _steps(launcher: Sequence[str]) -> list[Command]:
    compiler = llvm_tool("clang++")
    tools = [f"CXX={compiler}", f"LINK={compiler}", f"OBJCACHE={shlex.join(launcher)}"]
    return [[system_tool("make"), "-j2", "-f", "Vring.mk", *tools]]
