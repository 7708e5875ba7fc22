// One source for both native test plugins. With -DADJUST it rewrites inline assembly; without, it inserts some.
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

namespace {

#ifdef ADJUST
#define PASS AdjustPass
#define NAME "native-adjust"
#else
#define PASS InsertPass
#define NAME "native-insert"
#endif

struct PASS : PassInfoMixin<PASS> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
#ifdef ADJUST
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction))
        if (auto *old = dyn_cast<InlineAsm>(call->getCalledOperand()))
          call->setCalledOperand(InlineAsm::get(old->getFunctionType(), "/* adjusted */" + old->getAsmString().str(),
                                                old->getConstraintString(), true));
#else
    if (function.getName() == "fatal")
      __builtin_trap();
    IRBuilder<> builder(&*function.getEntryBlock().getFirstInsertionPt());
    auto *type = FunctionType::get(builder.getVoidTy(), false);
    builder.CreateCall(type, InlineAsm::get(type, "/* in " + function.getName().str() + " */", "", true));
#endif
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

template <class Pass, class Manager> void offer(PassBuilder &builder, StringRef own) {
  builder.registerPipelineParsingCallback([own](StringRef name, Manager &passes, ArrayRef<PassBuilder::PipelineElement>) {
    if (name == own)
      passes.addPass(Pass());
    return name == own;
  });
}

void registerCallbacks(PassBuilder &builder) {
  offer<TalkingLoopPass, LoopPassManager>(builder, NAME "-loops");
  offer<TalkingPass, FunctionPassManager>(builder, NAME "-talks");
  offer<TalkingPass, FunctionPassManager>(builder, "print<" NAME ">");
  offer<PASS, FunctionPassManager>(builder, NAME);
  if (getenv("ALSO_INSIDE_THE_INLINER"))
    builder.registerScalarOptimizerLateEPCallback(
        [](FunctionPassManager &passes, OptimizationLevel) { passes.addPass(PASS()); });
  builder.registerOptimizerLastEPCallback([](ModulePassManager &passes, OptimizationLevel, ThinOrFullLTOPhase) {
    passes.addPass(createModuleToFunctionPassAdaptor(PASS()));
  });
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, NAME, "1", registerCallbacks};
}
