# A locale with a decimal comma. It defines only numbers, for which localedef warns and exits 1.
$(BUILD)/tests/comma/LC_NUMERIC:
	@mkdir -p $(@D)
	@printf 'CHARMAP\n<U002C> \\x2c\nEND CHARMAP\n' > $(@D).charmap
	@printf 'LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n' | \
		localedef --force --quiet -f $(abspath $(@D)).charmap $(abspath $(@D)) 2>/dev/null || test -s $@

$(BUILD)/tests/test_file_readers: | $(BUILD)/tests/comma/LC_NUMERIC
