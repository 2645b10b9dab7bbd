#!/usr/bin/env python3
"""Memory, descriptors and disk of a node whose 600 feeds churn, with entries that expire. Usage: soak.py [MINUTES]"""

import json
import os
import sys
import time

from rig import Node, origin

minutes = int(sys.argv[1]) if sys.argv[1:] else 30

with Node() as node, origin(node.folder, "127.0.3.1", changed=30) as (port, _log, _group):
    names = [f"h{n}.test" for n in range(200)]
    node.configure(
        'policy.interval = "10s"\npolicy.max_interval = "10s"\nstorage.keep = "2m"', dict.fromkeys(names, "127.0.3.1")
    )
    node.subscribe([f"http://{name}:{port}/{n}" for name in names for n in range(3)])
    node.start()
    for minute in range(5, minutes + 1, 5):
        time.sleep(300)
        status = node.status()
        print(
            json.dumps(
                {
                    "minute": minute,
                    "requests": status["requests"],
                    "entries": status["entries"],
                    "resident_mb": node.memory_mb("VmRSS"),
                    "descriptors": len(os.listdir(f"/proc/{node.pid}/fd")),
                    "disk_mb": status["store_bytes"] // 10**6,
                }
            ),
            flush=True,
        )
    node.stop()
    print(node.call("verify"))
