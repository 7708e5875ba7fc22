from dataclasses import dataclass

from parpm.plugin import Cfg, FunctionPass


@dataclass(frozen=True)
class Count(FunctionPass):
    fail_in: str = ""
    requires = preserves = (Cfg,)

    def initialise(self, module, context):
        return len(module.functions)

    def gate(self, function):
        return True

    def run(self, function, context):
        if function.name == self.fail_in:
            raise ValueError(f"{function.name} is one of {context.state}")
        context.report(len(context.get(Cfg).reverse_postorder))

    def finalise(self, module, results, context):
        context.print(*(f"{result.function}={result.value}" for result in results))
