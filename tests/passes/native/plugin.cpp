// Both native test plugins: one inserts inline assembly, and the other rewrites it.
// LLVM's headers are slow to compile, so there is one object, and each link chooses its entry point.
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

namespace {

struct AdjustPass : PassInfoMixin<AdjustPass> {
  static constexpr const char *inPipelines = "native-adjust";

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction))
        if (auto *old = dyn_cast<InlineAsm>(call->getCalledOperand()))
          call->setCalledOperand(InlineAsm::get(old->getFunctionType(), "/* adjusted */" + old->getAsmString().str(),
                                                old->getConstraintString(), true));
    return PreservedAnalyses::none();
  }
};

struct InsertPass : PassInfoMixin<InsertPass> {
  static constexpr const char *inPipelines = "native-insert";

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    if (function.getName() == "fatal")
      __builtin_trap();
    IRBuilder<> builder(&*function.getEntryBlock().getFirstInsertionPt());
    auto *type = FunctionType::get(builder.getVoidTy(), false);
    builder.CreateCall(type, InlineAsm::get(type, "/* in " + function.getName().str() + " */", "", true));
    return PreservedAnalyses::none();
  }
};

struct TalkingLoopPass : PassInfoMixin<TalkingLoopPass> {
  PreservedAnalyses run(Loop &loop, LoopAnalysisManager &, LoopStandardAnalysisResults &, LPMUpdater &) {
    outs() << "a loop in " << loop.getHeader()->getParent()->getName() << "\n";
    return PreservedAnalyses::all();
  }
};

struct TalkingPass : PassInfoMixin<TalkingPass> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    outs() << function.getName() << "\n";
    return PreservedAnalyses::all();
  }
};

template <class Pass, class Manager> void offer(PassBuilder &builder, std::string own) {
  builder.registerPipelineParsingCallback([own](StringRef name, Manager &passes, ArrayRef<PassBuilder::PipelineElement>) {
    if (name == own)
      passes.addPass(Pass());
    return name == own;
  });
}

template <class Pass> void registerCallbacks(PassBuilder &builder) {
  std::string name = Pass::inPipelines;
  offer<TalkingLoopPass, LoopPassManager>(builder, name + "-loops");
  offer<TalkingPass, FunctionPassManager>(builder, name + "-talks");
  offer<TalkingPass, FunctionPassManager>(builder, "print<" + name + ">");
  offer<Pass, FunctionPassManager>(builder, name);
  if (getenv("ALSO_INSIDE_THE_INLINER"))
    builder.registerScalarOptimizerLateEPCallback(
        [](FunctionPassManager &passes, OptimizationLevel) { passes.addPass(Pass()); });
  builder.registerOptimizerLastEPCallback([](ModulePassManager &passes, OptimizationLevel, ThinOrFullLTOPhase) {
    passes.addPass(createModuleToFunctionPassAdaptor(Pass()));
  });
}

} // namespace

extern "C" PassPluginLibraryInfo insertInfo() {
  return {LLVM_PLUGIN_API_VERSION, InsertPass::inPipelines, "1", registerCallbacks<InsertPass>};
}

extern "C" PassPluginLibraryInfo adjustInfo() {
  return {LLVM_PLUGIN_API_VERSION, AdjustPass::inPipelines, "1", registerCallbacks<AdjustPass>};
}
