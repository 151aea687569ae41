#pragma once

#include "client/interposer/objects.h"

namespace ndtune::interposer {

// What the interposer knows of the app's events. All of it is thread-safe.

/// Counts user events as they are made (1) and completed (-1).
void count_user_events(int change);

/// Whether a user event is open or has failed. Any command may then depend on one, and so be
/// cancelled, or wait for the host. Drivers differ on what that does to the commands around it, so
/// the interposer enqueues none.
bool may_be_held_back();

/// Gives the app `later`, which follows its launch, in place of the launch's own event. Whatever
/// waits for the launch may overwrite or free its buffers, so it must wait until they are read.
void stand_in(cl_event& launched, Held<cl_event> later) noexcept;

/// The launches' own events, by those that the app holds for them.
Registry<Held<cl_event>>& stand_ins();

/// The event whose command type and times the app means to ask for.
cl_event meant_by(cl_event event);

}  // namespace ndtune::interposer
