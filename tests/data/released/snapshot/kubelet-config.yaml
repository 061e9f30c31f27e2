"kind": "KubeletConfiguration"
"cpuManagerPolicy": "static"
"memoryManagerPolicy": "Static"
"topologyManagerPolicy": "best-effort"
