__import__("replate_nuke.menus").menus.install()
