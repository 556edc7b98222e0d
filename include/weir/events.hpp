#pragma once

/// \file
/// Events whose types change over time, and handlers with one overload for each. Include a backend's header beside it.

#include <weir/codecs.hpp>
#include <weir/events/event_codec.hpp>
#include <weir/events/handlers.hpp>
