.PHONY: demo

demo:
	@config/packages.sh install build
	@$(MAKE) --no-print-directory all
	@daemon/demo/demo.sh $(BUILD) $(BUILD)/demo
