"""Why a command goes to the stock tool, and what the user can do about it."""


class Cause:
    """`name` stands in the log of builds. With `loses_passes`, plugins would have had work in such a command."""

    def __init__(self, name: str, remedy: str, *, loses_passes: bool = True) -> None:
        self.name, self.remedy, self.loses_passes = name, remedy, loses_passes


NO_WORK = Cause("no-work", "nothing in it is for parpm to speed up", loses_passes=False)
AT_LINK = Cause("at-link", "its link is what parpm speeds up", loses_passes=False)
AT_C_LINK = Cause("at-link", "link with -fuse-ld=parpm, or through the launcher with lld", loses_passes=False)
ALREADY_PARALLEL = Cause("already-parallel", 'set lto = "fat" in the profile, if you want LTO', loses_passes=False)
NOT_OPTIMISED = Cause("not-optimised", "build with optimisation, which is all that parpm speeds up", loses_passes=False)
SMALL = Cause("small", "lower min_size to have it split")
LITTLE_GAIN = Cause("little-gain", "splitting it takes much more processor time; lower min_size to split it anyway")
DEBUG_INFO = Cause("debug-info", "set debug = false in the profile, or min_size = 0 to split it anyway")
BUSY = Cause("busy", "it is split when it is built alone, or with reproducible = true")
THIN_LTO = Cause(
    "thin-lto",
    "compile and link with -flto=full; after CMake's IPO, give it to add_compile_options and add_link_options",
)
OTHER_LINKER = Cause("toolchain", "link with -fuse-ld=lld or -fuse-ld=parpm")
STOCK = Cause("stock", "build without --stock and PARPM_STOCK")
SEVERAL_STEPS = Cause("several-steps", "compile each file with -c, and link in a command of its own")
OPTION = Cause("option", "leave that option out, if the build can do without it")
TARGET = Cause("target", "parpm speeds up only Linux on x86-64 and AArch64")
TOOLCHAIN = Cause("toolchain", "use a tool and an LLVM that `parpm toolchain list` shows")
UNREADABLE = Cause("unreadable", "give the input as a regular file, and response files in UTF-8")
MESSAGES = Cause("messages", "mend what the tool reports, which only it can put into words")
LEFT_OVER = Cause("left-over", "define that symbol, or set exact = true", loses_passes=False)
SURROUNDINGS = Cause("surroundings", "give the command more memory, and a temporary folder that it can use")
FAULT = Cause("fault", "it is a fault in parpm; PARPM_STRICT=1 shows it")


class Refusal(Exception):
    """Only the stock tool does all that the command asks, or it does that sooner. The message says why."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause
