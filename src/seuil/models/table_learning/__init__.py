"""How the trees and networks of tables are fitted."""
