// weirctl: weir from the command line. This file turns the registered verbs into a command line and runs one.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <exception>
#include <stdexcept>

#include "verb.hpp"

namespace weirctl {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

std::vector<Parameter> parameters_of(const Verb& verb) {
    std::vector<Parameter> all = verb.parameters;
    all.push_back(required(text("--db", "The path of a SQLite file, or a postgresql:// or mongodb:// URI")));
    all.push_back(text("--namespace", "The namespace (default: local)"));
    all.push_back(
        text("--schema", "The PostgreSQL schema, the MongoDB collection, or the prefix of the SQLite tables"));
    all.push_back(integer("--timeout", "Seconds for each call to the database (default: 30)", 1));
    return all;
}

void declare(CLI::App& command, const Parameter& parameter) {
    if (parameter.type == Parameter::Type::flag) {
        command.add_flag(parameter.name, parameter.help)->disable_flag_override();
        return;
    }
    CLI::Option* option = command.add_option(parameter.name, CLI::callback_t{}, parameter.help);
    option->required(parameter.required)->type_name(parameter.type == Parameter::Type::integer ? "N" : "TEXT");
    if (parameter.type != Parameter::Type::texts) return;
    option->take_all();
    if (!parameter.name.starts_with("--")) option->allow_extra_args();
}

/// Throws std::invalid_argument for a bad value.
Invocation invocation_of(const Verb& verb, const CLI::App& command) {
    const std::vector<Parameter> parameters = parameters_of(verb);
    Invocation::Values values;
    for (const Parameter& parameter : parameters)
        values[parameter.name] = command.get_option(parameter.name)->results();
    Invocation call{std::move(values), verb.access};
    for (const Parameter& parameter : parameters) {
        if (parameter.type != Parameter::Type::texts && call.texts(parameter.name).size() > 1) {
            throw std::invalid_argument{parameter.name + " is given more than once"};
        }
        if (parameter.type != Parameter::Type::integer) continue;
        if (call.integer(parameter.name).value_or(parameter.minimum) < parameter.minimum) {
            throw std::invalid_argument{fmt::format("{} must be at least {}", parameter.name, parameter.minimum)};
        }
    }
    return call;
}

int run_command_line(int argc, char** argv) {
    CLI::App app{"Reads, writes and looks after weir's streams. Output is JSON Lines.", "weirctl"};
    app.set_version_flag("--version", "weirctl " WEIRCTL_VERSION);
    app.require_subcommand(1);
    for (const auto& [name, verb] : registered_verbs()) {
        CLI::App* command = app.add_subcommand(name, verb.help)->group("Verbs");
        for (const Parameter& parameter : parameters_of(verb)) declare(*command, parameter);
    }
    if (argc < 2) throw std::invalid_argument{"a verb is needed"};
    if (argv[1][0] != '-' && !registered_verbs().contains(argv[1])) {
        throw std::invalid_argument{fmt::format("'{}' is not a verb", argv[1])};
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        if (error.get_exit_code() == 0) return app.exit(error);
        throw std::invalid_argument{error.what()};
    }
    const CLI::App& command = *app.get_subcommands().front();
    const Verb& verb = registered_verbs().at(command.get_name());
    verb.run(invocation_of(verb, command));
    flush();
    return 0;
}

}  // namespace
}  // namespace weirctl

int main(int argc, char** argv) {
    using namespace weirctl;
    try {
        return run_command_line(argc, argv);
    } catch (const weir::Error& error) {
        const bool in_doubt = error.disposition() == weir::Disposition::unknown;
        print_error(fmt::format("{}: {}{}", weir::to_string(error.code()), error.what(),
                                in_doubt ? "; the last write may or may not be stored" : ""));
    } catch (const std::invalid_argument& error) {
        print_error(fmt::format("{} (see --help)", error.what()));
        return exit_usage;
    } catch (const std::bad_alloc&) {
        print_error("out_of_memory: memory ran out; the last write may or may not be stored");
    } catch (const std::exception& error) {
        print_error(error.what());
    }
    return exit_failure;
}
