"""The LLVM functions that parpm calls. A signature is "arguments:result", with one letter for each type."""

# Less their `LLVM` prefix.
_BY_SIGNATURE = {
    ":p": "ContextCreate CreatePassBuilderOptions GetDefaultTargetTriple GetHostCPUName",
    ":u": "DebugMetadataVersion",
    "p:": """ConsumeError ContextDispose DeleteFunction DeleteGlobal DisposeBuilder DisposeErrorMessage
        DisposeMemoryBuffer DisposeMessage DisposeModule DisposePassBuilderOptions DisposeTargetData
        DisposeTargetMachine InstallFatalErrorHandler InstructionEraseFromParent""",
    "p:i": """ByteOrder ContextShouldDiscardValueNames GetDiagInfoSeverity GetFCmpPredicate GetICmpPredicate
        GetInlineAsmCanUnwind GetInlineAsmDialect GetInlineAsmHasSideEffects GetInlineAsmNeedsAlignedStack
        GetInstructionOpcode GetLinkage GetNumOperands GetTypeKind GetValueKind GetVolatile IsConstantString
        IsDeclaration IsEnumAttribute IsFunctionVarArg IsGlobalConstant IsStringAttribute IsTypeAttribute
        StripModuleDebugInfo TypeIsSized""",
    "p:l": "ConstIntGetSExtValue",
    "p:p": """BuildRetVoid BuildUnreachable ConstNull CreateBuilderInContext CreateTargetDataLayout GetBasicBlockParent
        GetBasicBlockTerminator GetBufferStart GetCalledFunctionType GetCalledValue GetDiagInfoDescription
        GetElementType GetEntryBasicBlock GetErrorMessage GetFirstBasicBlock GetFirstFunction GetFirstGlobal
        GetFirstGlobalAlias GetFirstGlobalIFunc GetFirstInstruction GetFirstUse GetInitializer GetInlineAsmFunctionType
        GetInstructionParent GetModuleDataLayout GetNextBasicBlock GetNextFunction GetNextGlobal GetNextGlobalAlias
        GetNextGlobalIFunc GetNextInstruction GetNextUse GetParamParent GetReturnType GetSubprogram
        GetTypeAttributeValue GetUser GlobalGetValueType InstructionGetDebugLoc Int8TypeInContext IsAFunction
        IsAGlobalValue IsAGlobalVariable IsATerminatorInst PrintTypeToString PrintValueToString TypeOf VoidTypeInContext
        WriteBitcodeToMemoryBuffer""",
    "p:q": "ConstIntGetZExtValue GetArrayLength2 GetEnumAttributeValue",
    "p:s": "GetDataLayoutStr GetTarget",
    "p:u": """CountIncoming CountParamTypes CountParams CountStructElementTypes GetDebugLocLine GetEnumAttributeKind
        GetFunctionCallConv GetIntTypeWidth GetModuleDebugMetadataVersion GetNumArgOperands GetNumSuccessors
        GetVectorSize""",
    "p:z": "GetBufferSize",
    "s:p": "NormalizeTargetTriple",
    "pd:p": "ConstReal",
    "pi:": "ContextSetDiscardValueNames SetGlobalConstant SetLinkage SetUnnamedAddress SetVolatile",
    "pi:i": "VerifyFunction",
    "pp:": """GetParamTypes MoveBasicBlockAfter PositionBuilderAtEnd PositionBuilderBefore ReplaceAllUsesWith
        SetCurrentDebugLocation2 SetInitializer SetModuleDataLayout SetSubprogram""",
    "pp:d": "ConstRealGetDouble",
    "pp:i": "LinkModules2",
    "pp:p": """BuildBr BuildRet GetAsString GetDebugLocFilename GetInlineAsmAsmString GetInlineAsmConstraintString
        GetSourceFileName GetStringAttributeKind GetStringAttributeValue GetValueName2 MetadataAsValue""",
    "pp:q": "ABISizeOfType SizeOfTypeInBits",
    "ps:": "SetDataLayout SetTarget",
    "pu:": "SetAlignment SetInstructionCallConv",
    "pu:p": "GetAggregateElement GetIncomingBlock GetOperand GetOperandUse GetParam GetSuccessor",
    "pu:u": "GetAttributeCountAtIndex GetCallSiteAttributeCount",
    "sz:u": "GetEnumAttributeKindForName",
    "pip:i": "VerifyModule",
    "ppp:": "GetVersion",
    "ppp:i": "GetBitcodeModuleInContext2",
    "ppp:p": "BuildStore",
    "ppq:p": "ConstArray2",
    "pps:p": "AddGlobal AppendBasicBlockInContext BuildAlloca BuildPhi",
    "psp:i": "PrintModuleToFile",
    "psp:p": "AddFunction",
    "pss:": "AddTargetDependentFunctionAttr",
    "psz:": "AppendModuleInlineAsm SetModuleIdentifier SetValueName2",
    "psz:p": """GetModuleFlag GetNamedFunctionWithLength GetNamedGlobalAlias GetNamedGlobalIFunc
        GetNamedGlobalWithLength GetNamedMetadata""",
    "pup:": "AddAttributeAtIndex AddCallSiteAttribute GetAttributesAtIndex GetCallSiteAttributes SetOperand",
    "pup:p": "ConstIntOfArbitraryPrecision",
    "puq:p": "CreateEnumAttribute",
    "puu:": "RemoveCallSiteEnumAttribute RemoveEnumAttributeAtIndex",
    "puu:p": "GetEnumAttributeAtIndex",
    "spp:i": "GetTargetFromTriple",
    "pppp:i": "ParseIRInContext2",
    "pppp:p": "BuildCondBr",
    "ppps:p": "BuildLoad2",
    "pppu:": "AddIncoming",
    "ppui:p": "ConstStructInContext FunctionType",
    "pspp:p": "RunPasses",
    "pszi:p": "ConstStringInContext2",
    "pusu:": "RemoveCallSiteStringAttribute RemoveStringAttributeAtIndex",
    "pusu:p": "GetStringAttributeAtIndex",
    "szsi:p": "CreateMemoryBufferWithMemoryRange",
    "pipps:p": "BuildBinOp BuildCast BuildFCmp BuildICmp",
    "ppipp:i": "TargetMachineEmitToMemoryBuffer",
    "pppps:p": "BuildSelect",
    "psusu:p": "CreateStringAttribute",
    "puupp:p": "DIBuilderCreateDebugLocation",
    "pippii:p": "BuildAtomicRMW",
    "ppppus:p": "BuildCall2 BuildGEP2",
    "pszsziiii:p": "GetInlineAsm",
}
C_FUNCTIONS = {name: signature for signature, names in _BY_SIGNATURE.items() for name in names.split()}

# What the C API lacks. The names hold no standard-library types, so every build of one LLVM exports them.
CXX_FUNCTIONS = {
    "RegisterCodeGenFlags": ("p:", "_ZN4llvm7codegen20RegisterCodeGenFlagsC1Ev"),
    "CreateTargetMachineFromFlags": (
        "szi:E",
        "_ZN4llvm7codegen28createTargetMachineForTripleENS_9StringRefENS_15CodeGenOptLevelE",
    ),
    "ResetFlags": (":", "_ZN4llvm2cl25ResetAllOptionOccurrencesEv"),
    "ParseFlags": (
        "ipszpppb:b",
        "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b",
    ),
    "NullStream": (":p", "_ZN4llvm5nullsEv"),
    "LargeDataThresholdFlag": (":q", "_ZN4llvm7codegen21getLargeDataThresholdEv"),
    "SetDiagnosticHandler": (
        "pppb:",
        "_ZN4llvm11LLVMContext28setDiagnosticHandlerCallBackEPFvPKNS_14DiagnosticInfoEPvES4_b",
    ),
    "RecordRemarks": (
        "ppRRbR:E",
        "_ZN4llvm28setupLLVMOptimizationRemarksERNS_11LLVMContextERNS_11raw_ostreamENS_9StringRefES4_bSt8optionalImE",
    ),
    "NameProfileFile": ("psz:", "_ZN4llvm24createProfileFileNameVarERNS_6ModuleENS_9StringRefE"),
    "DeleteBody": ("pb:", "_ZN4llvm8Function14deleteBodyImplEb"),
    "CountInstructions": ("p:u", "_ZNK4llvm6Module19getInstructionCountEv"),
    "AttributeName": ("u:R", "_ZN4llvm9Attribute19getNameFromAttrKindENS0_8AttrKindE"),
    "CountFunctionInstructions": ("p:u", "_ZNK4llvm8Function19getInstructionCountEv"),
    "RenumberBlocks": ("p:", "_ZN4llvm8Function14renumberBlocksEv"),
    "DropDeadConstantUsers": ("p:", "_ZNK4llvm8Constant23removeDeadConstantUsersEv"),
    "MoveAfterWithDebugRecords": ("pp:", "_ZN4llvm11Instruction19moveAfterPreservingEPS0_"),
    "MakeTuningOptions": ("p:", "_ZN4llvm21PipelineTuningOptionsC1Ev"),
    "MakePassBuilder": (
        "ppOppp:",
        "_ZN4llvm11PassBuilderC1EPNS_13TargetMachineENS_21PipelineTuningOptionsESt8optionalINS_10PGOOptionsEE"
        "PNS_28PassInstrumentationCallbacksENS_18IntrusiveRefCntPtrINS_3vfs10FileSystemEEE",
    ),
    "ParsePipeline": (
        "ppsz:E",
        "_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManagerINS_6ModuleENS_15AnalysisManagerIS2_JEEEJEEE"
        "NS_9StringRefE",
    ),
    "PrintPipeline": (
        "pppp:",
        "_ZN4llvm11PassManagerINS_6ModuleENS_15AnalysisManagerIS1_JEEEJEE13printPipelineERNS_11raw_ostreamE"
        "NS_12function_refIFNS_9StringRefES8_EEE",
    ),
    "NameOfPassClass": ("psz:R", "_ZN4llvm28PassInstrumentationCallbacks23getPassNameForClassNameENS_9StringRefE"),
    "PrintPassNames": ("pp:", "_ZN4llvm11PassBuilder14printPassNamesERNS_11raw_ostreamE"),
    "MakeFileStream": ("pibbi:", "_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE"),
    "FinishFileStream": ("p:", "_ZN4llvm14raw_fd_ostreamD1Ev"),
    "ReplaceSuccessorsPhiUses": ("ppp:", "_ZN4llvm10BasicBlock28replaceSuccessorsPhiUsesWithEPS0_S1_"),
}
