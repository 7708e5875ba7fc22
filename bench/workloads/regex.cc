// Short, and slow to compile.
#include <cstdio>
#include <regex>

int main() {
  std::cmatch narrow;
  bool found = std::regex_search("build 42 of 97", narrow, std::regex(R"((\d+) of (\d+))"));
  std::wstring wide = std::regex_replace(std::wstring(L"a1b22"), std::wregex(L"[0-9]+"), L"-");
  std::printf("%d %s %ls\n", found, narrow.str(2).c_str(), wide.c_str());
}
