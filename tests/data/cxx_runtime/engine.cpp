#include "engine.hpp"

#include <filesystem>
#include <fstream>
#include <iostream>
#include <regex>
#include <sstream>

// Streams must be ready before a library's own constructors run.
static const bool was_ready = std::cout.good() && std::cout.rdbuf();

void print_solved() { std::cout << (was_ready ? "solved" : "early"); }

std::string in_global_locale(long number) {
  std::ostringstream text;
  text << number;
  return text.str();
}

bool is_word(const std::string &text) {
  return std::regex_match(text, std::regex("[a-z]+", std::regex::collate | std::regex::icase));
}

std::future<int> answer_later(bool fails) {
  return std::async(std::launch::async, [fails] { return fails ? throw Stalled("late") : 42; });
}

std::future<int> broken_promise() { return std::promise<int>().get_future(); }

void measure(const std::string &path) { (void)std::filesystem::file_size(path); }

void open_strictly(const std::string &path) {
  std::ifstream file;
  file.exceptions(std::ios::failbit);
  file.open(path);
}

void stall() { throw Stalled("stalled"); }

int exceptions_in_flight() { return std::uncaught_exceptions(); }
