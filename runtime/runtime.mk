RUNTIME_SOURCES := $(call sources,runtime)
RUNTIME_LIBS := -ljpeg -lpng -ltiff -llcms2 -lyaml -ljansson -lexpat -ltinyexr -lm
