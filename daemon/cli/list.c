/* kiln list: the ready-made pipelines and the operators. */
#include <stdio.h>

#include "daemon/cli/cli.h"

static bool run(const struct options *options, struct kiln_error *err) {
    (void)options, (void)err;
    struct kiln_entry entry;
    puts("Pipelines:");
    for (int i = 0; kiln_ready_made(i, &entry); i++)
        printf("  %s\n      %s\n", entry.signature, entry.summary);
    puts("\nOperators:");
    for (int i = 0; kiln_operator(i, &entry); i++)
        printf("  %s\n      %s\n", entry.signature, entry.summary);
    return true;
}

const struct command list_command = {
    .name = "list",
    .usage = "",
    .summary = "List the ready-made pipelines and the operators",
    .examples = "kiln list\n",
    .flags = "",
    .run = run,
};
