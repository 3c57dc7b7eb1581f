import replate_nuke.menus

replate_nuke.menus.install()
