; One of most things that a pass can meet.
target triple = "x86_64-unknown-linux-gnu"

%pair = type { i8, i64 }
%opaque = type opaque
$group = comdat any

@table = internal global [4 x %pair] zeroinitializer, section "rows", align 16
@mine = thread_local(initialexec) global i32 1
@points = global ptr getelementptr (i8, ptr @table, i64 8)
@other = alias i32 (i32), ptr @choose

declare void @may_throw()
declare i32 @__gxx_personality_v0(...)

define i32 @choose(i32 %x) {
entry:
  switch i32 %x, label %out [ i32 1, label %one  i32 -7, label %out ], !prof !20
one:
  %doubled = shl nuw nsw i32 %x, 1
  br label %out
out:
  %r = phi i32 [ 0, %entry ], [ 0, %entry ], [ %doubled, %one ]
  ret i32 %r
}

define i64 @fill(ptr noalias %p, i64 %n) !dbg !4 {
entry:
  %local = alloca [10 x %pair], align 16
    #dbg_declare(ptr %local, !7, !DIExpression(), !9)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %field = getelementptr inbounds [10 x %pair], ptr %local, i64 0, i64 %i, i32 1, !dbg !9
  store i64 %i, ptr %field, align 8, !dbg !9
  %read = load atomic i64, ptr %p acquire, align 8, !range !21
  %next = add nsw i64 %i, 1
    #dbg_value(i64 %next, !10, !DIExpression(), !9)
  %more = icmp slt i64 %next, 10
  br i1 %more, label %loop, label %done
done:
  %old = atomicrmw xor ptr %p, i64 %n seq_cst
  %real = sitofp i64 %old to double
  %sum = fadd nnan ninf double %real, 1.0
  ret i64 %read
}

define linkonce_odr void @guarded(<4 x i32> %v, ptr %to) comdat($group) personality ptr @__gxx_personality_v0 {
entry:
  invoke void @may_throw() to label %fine unwind label %pad
fine:
  %mixed = shufflevector <4 x i32> %v, <4 x i32> poison, <4 x i32> zeroinitializer
  call void asm sideeffect "nop", ""()
  store ptr blockaddress(@guarded, %last), ptr @points
  indirectbr ptr %to, [label %last]
last:
  ret void
pad:
  %caught = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %caught
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "varied.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "fill", file: !1, line: 3, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DISubroutineType(types: !{null})
!6 = distinct !DILexicalBlock(scope: !4, file: !1, line: 4)
!7 = !DILocalVariable(name: "local", scope: !6, file: !1, line: 4, type: !8)
!8 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!9 = !DILocation(line: 5, column: 9, scope: !6)
!10 = !DILocalVariable(name: "i", scope: !6, file: !1, line: 4, type: !8)
!20 = !{!"branch_weights", i32 1, i32 6, i32 1}
!21 = !{i64 0, i64 100}
