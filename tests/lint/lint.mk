# Each source is linted as it is compiled into a folder of its own, so with the flags that it needs,
# and again only when it or one of its headers changes.
LINT_FOLDERS := runtime compiler daemon config tests
LINT_SOURCES = $(call sources,$(LINT_FOLDERS))
LINT_TOOLS := build/lint-tools

.PHONY: lint lint-format lint-includes lint-python lint-c lint-objects

lint:
	@config/packages.sh install build lint
	@$(MAKE) --no-print-directory --keep-going --output-sync -j$(JOBS) \
		lint-format lint-includes lint-python lint-c

lint-format:
	@clang-format-19 --dry-run --Werror $(shell find $(LINT_FOLDERS) -name '*.[ch]')

lint-includes:
	@tests/lint/includes.sh

lint-c:
	@CFLAGS=-O0 $(MAKE) --no-print-directory BUILD=build/lint WERROR=1 \
		TIDY='clang-tidy-19 --quiet' lint-objects

lint-objects: $(call objects,$(LINT_SOURCES))

$(if $(TIDY),$(call objects,$(LINT_SOURCES)): .clang-tidy)

lint-python: $(LINT_TOOLS)/installed
	@$(LINT_TOOLS)/bin/ruff check --quiet
	@$(LINT_TOOLS)/bin/ruff format --quiet --check
	@$(LINT_TOOLS)/bin/mypy --no-error-summary

$(LINT_TOOLS)/installed: tests/lint/requirements.txt
	@$(PYTHON) -m venv --clear $(LINT_TOOLS)
	@$(LINT_TOOLS)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
