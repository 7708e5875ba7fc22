"""Run a unittest suite in the current folder, and print a line for each test as Rust's harness does.

The argument is a folder of tests, or the dotted name of a function that returns the suite.
"""

import os
import sys
import unittest


class LinePerTest(unittest.TestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self._before = self._counts()

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        failed, skipped = (now > before for now, before in zip(self._counts(), self._before, strict=True))
        # On a line of its own whatever the test printed, and out before the next test can crash.
        print(f"\ntest {test.id()} ... {'FAILED' if failed else 'ignored' if skipped else 'ok'}", flush=True)

    def _counts(self) -> tuple[int, int]:
        return len(self.failures) + len(self.errors) + len(self.unexpectedSuccesses), len(self.skipped)


def main(tests: str) -> int:
    sys.path[0] = os.getcwd()
    loader, result = unittest.TestLoader(), LinePerTest()
    suite = loader.discover(tests, top_level_dir=".") if os.path.isdir(tests) else loader.loadTestsFromName(tests)
    suite.run(result)
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
