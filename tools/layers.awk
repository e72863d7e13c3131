# Prints each #include of the library that breaks the layers of docs/architecture.md.
BEGIN {
    below["loop"] = "source cache store redis base"
    below["source"] = "cache store redis base"
    below["cache"] = "store redis base"
    below["store"] = "base"
    below["redis"] = "base"
    below["base"] = ""
    below["include"] = ""
    system_calls = "^(sys/|linux/|netinet/|(unistd|fcntl|netdb|poll|signal|dlfcn|sched)\\.h)"
}

function refuse(reason) {
    printf "%s:%d: %s\n", FILENAME, FNR, reason
    refused = 1
}

FNR == 1 {
    split(FILENAME, folders, "/")
    layer = folders[1] == "include" ? "include" : folders[2]
    if (!(layer in below))
        refuse(layer " is not a layer")
}

/^ *# *include/ {
    split($0, quoted, /["<>]/)
    header = quoted[2]
    folder = index(header, "/") ? substr(header, 1, index(header, "/") - 1) : ""
    if (header ~ /\.\./)
        refuse("name a header from the top of its layer, as in \"base/clock.h\"")
    else if (folder in below && folder != layer && index(below[layer], folder) == 0)
        refuse(layer "/ may not include " folder "/")
    else if (header ~ /^(hiredis|openssl)/ && layer != "redis")
        refuse("only redis/ may use " header)
    else if (header ~ system_calls && header != "sys/types.h" && layer != "base")
        refuse("only base/ may call the system, as through " header)
    else if (layer == "include" && header !~ /^(l1cache|std(bool|def|int)\.h|string\.h)/)
        refuse("a public header may not need " header)
}

END { exit refused }
