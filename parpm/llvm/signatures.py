"""The LLVM functions that parpm calls. A signature is "arguments:result", with one letter for each type."""

# Less their `LLVM` prefix.
_BY_SIGNATURE = {
    ":p": "ContextCreate CreatePassBuilderOptions GetDefaultTargetTriple GetHostCPUName",
    ":u": "DebugMetadataVersion",
    "p:": """ConsumeError ContextDispose DeleteBasicBlock DeleteFunction DeleteGlobal DisasmDispose DisposeBuilder
        DisposeDIBuilder DisposeErrorMessage DisposeMemoryBuffer DisposeMessage DisposeModule DisposePassBuilderOptions
        DisposeTargetData DisposeTargetMachine DisposeValueMetadataEntries InstallFatalErrorHandler
        InstructionEraseFromParent""",
    "p:i": """ByteOrder CanValueUseFastMathFlags ContextShouldDiscardValueNames DbgRecordGetKind GetAtomicRMWBinOp
        GetCmpXchgSuccessOrdering GetComdatSelectionKind GetDiagInfoSeverity GetExact GetFCmpPredicate GetICmpPredicate
        GetICmpSameSign GetInlineAsmCanUnwind GetInlineAsmDialect GetInlineAsmHasSideEffects
        GetInlineAsmNeedsAlignedStack GetInstructionOpcode GetIsDisjoint GetLinkage GetNNeg GetNSW GetNUW GetNumOperands
        GetOrdering GetThreadLocalMode GetTypeKind GetValueKind GetVisibility GetVolatile HasPersonalityFn
        IsConstantString IsDeclaration IsEnumAttribute IsFunctionVarArg IsGlobalConstant IsOpaqueStruct IsPackedStruct
        IsStringAttribute IsTypeAttribute StripModuleDebugInfo TypeIsSized""",
    "p:l": "ConstIntGetSExtValue",
    "p:p": """AliasGetAliasee BuildRetVoid BuildUnreachable ConstNull CreateBuilderInContext CreateDIBuilder
        CreateTargetDataLayout DILocationGetInlinedAt DILocationGetScope DIScopeGetFile DbgVariableRecordGetVariable
        GetAllocatedType GetBasicBlockParent GetBasicBlockTerminator GetBufferStart GetCalledFunctionType GetCalledValue
        GetComdat GetDiagInfoDescription GetElementType GetEntryBasicBlock GetErrorMessage GetFirstBasicBlock
        GetFirstDbgRecord GetFirstFunction GetFirstGlobal GetFirstGlobalAlias GetFirstGlobalIFunc GetFirstInstruction
        GetFirstUse GetGEPSourceElementType GetInitializer GetInlineAsmFunctionType GetInstructionParent GetLastGlobal
        GetModuleDataLayout GetNextBasicBlock GetNextDbgRecord GetNextFunction GetNextGlobal GetNextGlobalAlias
        GetNextGlobalIFunc GetNextInstruction GetNextUse GetParamParent GetPersonalityFn GetReturnType GetSubprogram
        GetTypeAttributeValue GetUser GlobalGetValueType InstructionClone InstructionGetDebugLoc Int8TypeInContext
        IsAFunction IsAGlobalObject IsAGlobalValue IsAGlobalVariable IsAInstruction IsAMDNode IsAPHINode
        IsATerminatorInst PrintTypeToString PrintValueToString TypeOf ValueAsMetadata VoidTypeInContext
        WriteBitcodeToMemoryBuffer""",
    "p:q": "ConstIntGetZExtValue GetArrayLength2 GetEnumAttributeValue",
    "p:s": "GetDataLayoutStr GetSection GetStructName GetTarget",
    "p:u": """CountIncoming CountParamTypes CountParams CountStructElementTypes DILocationGetColumn DILocationGetLine
        GEPGetNoWrapFlags GetAlignment GetEnumAttributeKind GetFastMathFlags GetFunctionCallConv GetIntTypeWidth
        GetIntrinsicID GetMDNodeNumOperands GetModuleDebugMetadataVersion GetNumArgOperands GetNumSuccessors
        GetPointerAddressSpace GetVectorSize DISubprogramGetLine""",
    "p:z": "GetBufferSize",
    "s:p": "NormalizeTargetTriple",
    "sp:p": "ModuleCreateWithNameInContext",
    "pd:p": "ConstReal",
    "pi:": """ContextSetDiscardValueNames SetCleanup SetComdatSelectionKind SetExact SetGlobalConstant SetICmpSameSign
        SetIsDisjoint SetLinkage SetNNeg SetNSW SetNUW SetThreadLocalMode SetUnnamedAddress SetVisibility
        SetVolatile""",
    "pi:i": "VerifyFunction",
    "pp:": """AddClause GetMDNodeOperands GetParamTypes GetStructElementTypes InsertIntoBuilder InstructionSetDebugLoc
        MoveBasicBlockAfter PositionBuilderAtEnd PositionBuilderBefore ReplaceAllUsesWith SetComdat
        SetCurrentDebugLocation2 SetInitializer SetModuleDataLayout SetPersonalityFn SetSubprogram""",
    "pp:d": "ConstRealGetDouble",
    "pp:i": "LinkModules2",
    "pqi:p": "ConstInt",
    "pp:p": """BuildBr BuildResume BuildRet ConstIntToPtr DIFileGetFilename GetAsString GetInlineAsmAsmString
        GetInlineAsmConstraintString GetMDString GetSourceFileName GetStringAttributeKind GetStringAttributeValue
        GetValueName2 GlobalCopyAllMetadata InstructionGetAllMetadataOtherThanDebugLoc MetadataAsValue""",
    "pp:q": "ABISizeOfType SizeOfTypeInBits",
    "pp:u": "ABIAlignmentOfType",
    "pq:p": "ArrayType2",
    "ps:": "SetDataLayout SetSection SetTarget",
    "ps:p": "GetOrInsertComdat GetTypeByName2 StructCreateNamed",
    "pu:": "GEPSetNoWrapFlags GlobalEraseMetadata SetAlignment SetInstructionCallConv",
    "pu:p": """ConstVector GetAggregateElement GetIncomingBlock GetOperand GetOperandUse GetParam GetSuccessor
        GetSwitchCaseValue IntTypeInContext PointerTypeInContext ValueMetadataEntriesGetMetadata VectorType""",
    "pu:u": "GetAttributeCountAtIndex GetCallSiteAttributeCount ValueMetadataEntriesGetKind",
    "sz:u": "GetEnumAttributeKindForName",
    "pip:i": "VerifyModule",
    "ppp:": "AddCase GetVersion",
    "ppp:i": "GetBitcodeModuleInContext2",
    "ppp:p": "BuildStore",
    "ppq:p": "ConstArray2",
    "pps:p": "AddGlobal AppendBasicBlockInContext BuildAlloca BuildPhi",
    "ppu:p": "ConstNamedStruct",
    "ppu:q": "OffsetOfElement",
    "ppz:p": "MDNodeInContext2",
    "psp:i": "PrintModuleToFile",
    "psp:p": "AddFunction",
    "pss:": "AddTargetDependentFunctionAttr",
    "psu:u": "GetMDKindIDInContext",
    "psz:": "AppendModuleInlineAsm SetModuleIdentifier SetValueName2",
    "psz:p": """GetModuleFlag GetNamedFunctionWithLength GetNamedGlobalAlias GetNamedGlobalIFunc
        GetNamedGlobalWithLength GetNamedMetadata MDStringInContext2""",
    "pup:": """AddAttributeAtIndex AddCallSiteAttribute GetAttributesAtIndex GetCallSiteAttributes GlobalSetMetadata
        SetMetadata SetOperand""",
    "pup:p": "ConstIntOfArbitraryPrecision",
    "puq:p": "CreateEnumAttribute",
    "puu:": "RemoveCallSiteEnumAttribute RemoveEnumAttributeAtIndex",
    "puu:p": "GetCallSiteEnumAttribute GetEnumAttributeAtIndex",
    "spp:i": "CreateMemoryBufferWithContentsOfFile GetTargetFromTriple",
    "szs:p": "CreateMemoryBufferWithMemoryRangeCopy",
    "pppp:i": "ParseIRInContext2",
    "pppp:p": "BuildCondBr",
    "ppps:p": "BuildLoad2",
    "pppu:": "AddIncoming",
    "pppu:p": "BuildSwitch ConstGEP2",
    "ppui:": "StructSetBody",
    "ppui:p": "ConstStructInContext FunctionType StructTypeInContext",
    "ppus:p": "BuildExtractValue",
    "pspp:p": "RunPasses",
    "pszi:p": "ConstStringInContext2",
    "pusu:": "RemoveCallSiteStringAttribute RemoveStringAttributeAtIndex",
    "pusu:p": "GetStringAttributeAtIndex",
    "szsi:p": "CreateMemoryBufferWithMemoryRange",
    "pipps:p": "BuildBinOp BuildCast BuildFCmp BuildICmp",
    "ppipp:i": "TargetMachineEmitToMemoryBuffer",
    "pppps:p": "BuildSelect",
    "pppus:p": "BuildInsertValue BuildLandingPad",
    "psusu:p": "CreateStringAttribute",
    "puupp:p": "DIBuilderCreateDebugLocation",
    "pippii:p": "BuildAtomicRMW",
    "ppppus:p": "BuildCall2 BuildGEP2",
    "pppui:p": "DIBuilderCreateSubroutineType",
    "ppszszpupiiuii:p": "DIBuilderCreateFunction",
    "ppqqpz:z": "DisasmInstruction",
    "ssspipp:p": "CreateDisasmCPUFeatures",
    "ppppupps:p": "BuildInvoke2",
    "pszsziiii:p": "GetInlineAsm",
}
_ORC_BY_SIGNATURE = {
    "p:": "OrcReleaseSymbolStringPoolEntry",
    "p:p": "OrcDisposeLLJIT OrcLLJITGetExecutionSession",
    "pp:p": "OrcCreateLLJIT OrcJITDylibDefine",
    "ps:p": "OrcExecutionSessionCreateBareJITDylib OrcExecutionSessionIntern",
    "pz:p": "OrcAbsoluteSymbols",
    "ppp:": "OrcExecutionSessionSetErrorReporter",
    "ppp:p": "OrcLLJITAddObjectFile",
    "pipzpzpp:": "OrcExecutionSessionLookup",
}
C_FUNCTIONS = {
    name: signature
    for signature, names in (*_BY_SIGNATURE.items(), *_ORC_BY_SIGNATURE.items())
    for name in names.split()
}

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
    "IsLargeGlobal": ("pp:b", "_ZNK4llvm13TargetMachine18isLargeGlobalValueEPKNS_11GlobalValueE"),
    "FunctionOf": ("p:p", "_ZNK4llvm11Instruction11getFunctionEv"),
    "Materialise": ("p:E", "_ZN4llvm11GlobalValue11materializeEv"),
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
    "AppendToUsed": ("ppz:", "_ZN4llvm12appendToUsedERNS_6ModuleENS_8ArrayRefIPNS_11GlobalValueEEE"),
    "AppendToCompilerUsed": ("ppz:", "_ZN4llvm20appendToCompilerUsedERNS_6ModuleENS_8ArrayRefIPNS_11GlobalValueEEE"),
    "ReplaceFastMathFlags": ("pu:", "_ZN4llvm11Instruction17copyFastMathFlagsENS_13FastMathFlagsE"),
    "MoveAfter": ("pp:", "_ZN4llvm11Instruction9moveAfterEPS0_"),
    "ComdatName": ("p:R", "_ZNK4llvm6Comdat7getNameEv"),
    "MetadataKindNames": ("pp:", "_ZNK4llvm11LLVMContext14getMDKindNamesERNS_15SmallVectorImplINS_9StringRefEEE"),
    "DebugRecordAddress": ("p:p", "_ZNK4llvm17DbgVariableRecord10getAddressEv"),
    "RemoveIncoming": ("pub:p", "_ZN4llvm7PHINode19removeIncomingValueEjb"),
    "CloneFunction": (
        "ppp:p",
        "_ZN4llvm13CloneFunctionEPNS_8FunctionERNS_8ValueMapIPKNS_5ValueENS_14WeakTrackingVHENS_14ValueMapConfigIS5_N"
        "S_3sys10SmartMutexILb0EEEEEEEPNS_14ClonedCodeInfoE",
    ),
    "RegisterFunctionAnalyses": (
        "pp:",
        "_ZN4llvm11PassBuilder24registerFunctionAnalysesERNS_15AnalysisManagerINS_8FunctionEJEEE",
    ),
    "RegisterModuleAnalyses": (
        "pp:",
        "_ZN4llvm11PassBuilder22registerModuleAnalysesERNS_15AnalysisManagerINS_6ModuleEJEEE",
    ),
    "ConnectAnalysisManagers": (
        "pppppp:",
        "_ZN4llvm11PassBuilder20crossRegisterProxiesERNS_15AnalysisManagerINS_4LoopEJRNS_27LoopStandardAnalysisResult"
        "sEEEERNS1_INS_8FunctionEJEEERNS1_INS_13LazyCallGraph3SCCEJRSA_EEERNS1_INS_6ModuleEJEEEPNS1_INS_15MachineFunc"
        "tionEJEEE",
    ),
    "AnalysisResult": ("ppp:p", "_ZN4llvm15AnalysisManagerINS_8FunctionEJEE13getResultImplEPNS_11AnalysisKeyERS1_"),
    "ClearAnalyses": ("p:", "_ZN4llvm15AnalysisManagerINS_8FunctionEJEE5clearEv"),
    "EvolutionOf": ("pp:p", "_ZN4llvm15ScalarEvolution7getSCEVEPNS_5ValueE"),
    "PrintEvolution": ("pp:", "_ZNK4llvm4SCEV5printERNS_11raw_ostreamE"),
    "TripCount": ("pp:u", "_ZN4llvm15ScalarEvolution25getSmallConstantTripCountEPKNS_4LoopE"),
    "MaxTripCount": (
        "ppp:u",
        "_ZN4llvm15ScalarEvolution28getSmallConstantMaxTripCountEPKNS_4LoopEPNS_15SmallVectorImplIPKNS_13SCEVPredicat"
        "eEEE",
    ),
    "BackedgesTaken": ("ppi:p", "_ZN4llvm15ScalarEvolution21getBackedgeTakenCountEPKNS_4LoopENS0_13ExitCountKindE"),
    "RangeOfEvolution": ("ppiu:p", "_ZN4llvm15ScalarEvolution11getRangeRefEPKNS_4SCEVENS0_13RangeSignHintEj"),
    "SignedMin": ("p:O", "_ZNK4llvm13ConstantRange12getSignedMinEv"),
    "SignedMax": ("p:O", "_ZNK4llvm13ConstantRange12getSignedMaxEv"),
    "LoopOfBlock": ("pp:p", "_ZNK4llvm12LoopInfoBaseINS_10BasicBlockENS_4LoopEE10getLoopForEPKS1_"),
    "Alias": ("ppp:u", "_ZN4llvm9AAResults5aliasERKNS_14MemoryLocationES3_"),
    "AccessedMemory": ("p:O", "_ZN4llvm14MemoryLocation9getOrNoneEPKNS_11InstructionE"),
    "BlockFrequency": ("pp:q", "_ZNK4llvm18BlockFrequencyInfo12getBlockFreqEPKNS_10BasicBlockE"),
    "PostDominates": ("ppp:b", "_ZNK4llvm17DominatorTreeBaseINS_10BasicBlockELb1EE9dominatesEPKS1_S4_"),
    "PostDominatorNode": ("pp:p", "_ZNK4llvm17DominatorTreeBaseINS_10BasicBlockELb1EE7getNodeEPKS1_"),
    "ParentNode": ("p:p", "_ZNK4llvm15DomTreeNodeBaseINS_10BasicBlockEE7getIDomEv"),
    "BlockOfNode": ("p:p", "_ZNK4llvm15DomTreeNodeBaseINS_10BasicBlockEE8getBlockEv"),
}
