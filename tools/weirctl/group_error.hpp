#pragma once

#include <string>

#include <weir/consumers.hpp>

namespace weirctl {

inline weir::Json error_form(const weir::GroupError& error) {
    weir::Json form = weir::Json::object();
    form["reason"] = std::string{weir::to_string(error.code)};
    form["message"] = error.message;
    form["at"] = weir::format_time(error.at);
    return form;
}

}  // namespace weirctl
