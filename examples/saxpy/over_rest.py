"""Runs saxpy with PyOpenCL, with the launch that the daemon serves. The argument is its URL."""

import json
import sys
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pyopencl as cl

N = 2_000_003


def main() -> None:
    url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:7878"
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    device = max(devices, key=lambda d: d.type & cl.device_type.GPU)
    query = urlencode({"device": device.name, "kernel": "saxpy", "size": N})
    with urlopen(f"{url}/tune?{query}", timeout=1) as reply:
        answer = json.load(reply)
    launch = answer["launches"][0]

    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    source = Path(__file__).with_name("saxpy.cl").read_text()
    kernel = cl.Kernel(cl.Program(context, source).build(answer["options"]), launch["entry"])
    values = np.arange(N, dtype=np.float32)
    x, y = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in "xy")
    kernel(queue, launch["global"], launch["local"], np.float32(2), x, y, np.uint32(N))

    result = np.empty_like(values)
    cl.enqueue_copy(queue, result, y)
    wrong = np.count_nonzero(result != 3 * values)
    print(f"{answer['match']}: {answer['options']}, local {launch['local']}, {wrong} wrong")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
