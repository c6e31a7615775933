# Sums the CSV of gcovr by top folder. A row begins with a path, its lines, and those reached.
NR > 1 {
    split($0, column, ",")
    lines[$1] += column[2]; reached[$1] += column[3]
    lines["all"] += column[2]; reached["all"] += column[3]
}
END {
    for (i = 1; i <= split(folders, names, " "); i++) {
        name = names[i]
        printf "%-9s %5.1f%% of %d lines\n", name, 100 * reached[name] / lines[name], lines[name]
    }
}
