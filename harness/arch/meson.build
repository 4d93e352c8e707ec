processor = host_machine.cpu_family()
arch_sources = files('cfi.c', 'imports.c')
arch_sources += files((processor in ['x86_64', 'aarch64'] ? processor : 'other') / 'code.c')

have_detours = true
if processor == 'aarch64'
  arch_sources += files('patching.c', 'aarch64/detour.c')
# Only its headers are needed. Debian has no pkg-config file for it.
elif processor == 'x86_64' and cc.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeInstruction')
  arch_sources += files('patching.c', 'x86_64/detour.c', 'x86_64/instructions.c')
else
  have_detours = false
  arch_sources += files('no_detour.c')
endif
