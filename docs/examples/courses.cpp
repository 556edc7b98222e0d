// Rules that span streams: a name that only one may have, and a course with so many seats.

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <weir/sqlite.hpp>
#include <weir/tags.hpp>

using Index = weir::TagIndex<weir::Sqlite>;

bool register_student(const Index& index, const std::string& student, const std::string& name) try {
    // [unique]
    const std::string tag = "name:" + name;
    index.append("student-" + student, {{"name", name}}, {.patterns = {{.tags = {tag}}}},
                 {.kind = "registered", .tags = {tag}});  // throws condition_failed if any entry has the tag
    // [/unique]
    return true;
} catch (const weir::Error& error) {
    if (error.code() != weir::Errc::condition_failed) throw;
    return false;
}

bool enrol(const Index& index, const std::string& student, const std::string& course) {
    // [seats]
    const std::string tag = "course:" + course;
    const auto receipt = index.decide({{.tags = {tag}}}, [&](const std::vector<weir::Change>& seen, auto& batch) {
        int free_seats = 0;
        for (const weir::Change& entry : seen) {
            if (entry.kind == "opened") free_seats += entry.record().at("seats").get<int>();
            if (entry.kind == "enrolled") --free_seats;
        }
        if (free_seats > 0)
            batch.append("student-" + student, {{"course", course}}, {.kind = "enrolled", .tags = {tag}});
    });
    // [/seats]
    return receipt.has_value();
}

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "school.db"}};
    const auto school = engine.scope("school");
    // [index]
    const weir::TagIndex index{school};
    index.add("course:");  // at each start, if you like: then it is two reads
    index.add("name:");
    school.append("course-c1", {{"seats", 1}}, {.kind = "opened", .tags = {"course:c1"}});
    // [/index]
    const bool names_are_unique = register_student(index, "s1", "ada") && !register_student(index, "s2", "ada");
    const bool seats_are_kept = enrol(index, "s1", "c1") && !enrol(index, "s2", "c1");

    std::size_t found = 0;
    // [find]
    for (const weir::Change& entry :
         index.entries({{.tags = {"course:c1"}, .kinds = {"enrolled"}}, {.tags = {"name:ada"}}})) {
        std::cout << entry.version << ' ' << entry.stream << ' ' << entry.record() << '\n';
        ++found;
    }
    // [/find]
    return names_are_unique && seats_are_kept && found == 2 ? 0 : 1;
}
