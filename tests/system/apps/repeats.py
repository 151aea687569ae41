"""Launches one kernel again and again on one buffer, and prints a hash of the result.

Its argument is JSON that replaces some of `SETTINGS`.
"""

import hashlib
import json
import sys
import warnings

import numpy as np
import pyopencl as cl

SETTINGS = {
    "value": "x + 1 + gx % 3",  # the new value of an element x
    "head": "",
    "options": "",
    "launches": 3,
    "items": 4096,
    "local": None,
    "after_build": "",  # Python
}
SOURCE = """%s
// Slow unless it is rewritten, so that the outcome does not depend on the machine.
#ifdef NDTUNE_TURNS
#define REWRITTEN 1
#else
#define REWRITTEN 0
#endif
kernel void advance(global int* data, int launch) {
  const int gx = get_global_id(0);
  const int x = data[gx];
  uint noise = x;
  for (int j = 0; j < (REWRITTEN ? 0 : 2000); ++j) noise = noise * noise | 1;
  data[gx] = (%s) + (!REWRITTEN && noise == -2 - launch);
}
"""

warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers log every build
settings = SETTINGS | json.loads(sys.argv[1])
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
source = SOURCE % (settings["head"], settings["value"])
kernel = cl.Program(context, source).build(settings["options"]).advance
host = np.zeros(settings["items"], np.int32)
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
exec(settings["after_build"])
try:
    for launch in range(settings["launches"]):
        kernel(queue, host.shape, settings["local"], data, np.int32(launch))
except cl.Error as error:
    print("refused", error.code)
cl.enqueue_copy(queue, host, data)
print(host[0], hashlib.sha256(host).hexdigest())
